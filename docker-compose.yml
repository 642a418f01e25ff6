# Afterwit on one Docker host. Copy .env.example to .env first; docs/deployment.md has the rest.
name: afterwit

x-logging: &logging
  driver: local # It rotates; the default driver fills the disk.

x-database: &database
  AFTERWIT_DATABASE_URL: postgresql://afterwit@postgres:5432/afterwit
  PGPASSWORD: ${AFTERWIT_DB_PASSWORD:?set it in .env}

x-temporal: &temporal
  TEMPORAL_ADDRESS: temporal:7233
  TEMPORAL_NAMESPACE: afterwit

x-afterwit: &afterwit
  build: .
  # Not .env, which has passwords that Afterwit must not hold.
  env_file:
    - path: afterwit.env
      required: false
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging

x-replica: &replica
  <<: *afterwit
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate:
      condition: service_completed_successfully
    temporal-namespace:
      condition: service_completed_successfully

services:
  api:
    <<: *replica
    command: [serve, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: [*database, *temporal]
      AFTERWIT_BOOTSTRAP_ADMIN_KEY: ${AFTERWIT_BOOTSTRAP_ADMIN_KEY:?set it in .env}
      AFTERWIT_WORKER_ENABLED: "false"
      AFTERWIT_TEMPORAL_UI_URL: ${AFTERWIT_TEMPORAL_UI_URL:-http://127.0.0.1:8233}
    ports: ["${API_PORTS:-8080}:8080"]
    deploy:
      replicas: ${API_REPLICAS:-1}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/readyz', trust_env=False).raise_for_status()"]
      interval: 15s
      timeout: 10s
      start_period: 1m

  worker:
    <<: *replica
    command: [worker]
    environment:
      <<: [*database, *temporal]
    deploy:
      replicas: ${WORKER_REPLICAS:-2}
    healthcheck:
      test: [CMD, afterwit, worker, --check]
      interval: 1m
      timeout: 30s
      start_period: 2m
      start_interval: 10s

  migrate:
    <<: *afterwit
    command: [migrate]
    environment: *database
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: pgvector/pgvector:0.8.1-pg18
    command:
      - postgres
      - --max_connections=400
      - --shared_buffers=512MB
      - --jit=off
      # A failed statement, its error and the error's details can all quote users' text.
      - --log_min_messages=log
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --builtin-locale=C.UTF-8
      AFTERWIT_DB_PASSWORD: ${AFTERWIT_DB_PASSWORD:?set it in .env}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql
      - ./deploy/postgres-init.sql:/docker-entrypoint-initdb.d/afterwit.sql:ro
    shm_size: 512m
    restart: unless-stopped
    stop_grace_period: 1m
    logging: *logging
    healthcheck:
      # Over TCP: while the init script runs, a server answers on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      start_period: 2m

  temporal-schema:
    image: &temporal-tools temporalio/admin-tools:1.31.0
    command: [sh, /deploy/temporal-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env}
    volumes: ["./deploy:/deploy:ro"]
    logging: *logging
    depends_on:
      postgres:
        condition: service_healthy

  temporal:
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?set it in .env}
      BIND_ON_IP: 0.0.0.0
      NUM_HISTORY_SHARDS: "64" # Fixed for good at the first start.
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal-config.yaml
      LOG_LEVEL: warn
    volumes: ["./deploy:/deploy:ro"]
    restart: unless-stopped
    logging: *logging
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      start_period: 2m
    depends_on:
      temporal-schema:
        condition: service_completed_successfully

  temporal-namespace:
    image: *temporal-tools
    command: [sh, /deploy/temporal-namespace.sh]
    environment:
      <<: *temporal
      HISTORY_RETENTION: ${HISTORY_RETENTION:-30d}
    volumes: ["./deploy:/deploy:ro"]
    logging: *logging
    depends_on:
      temporal:
        condition: service_healthy

  temporal-ui:
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: afterwit
    ports: ["127.0.0.1:8233:8080"] # It asks for no login.
    restart: unless-stopped
    logging: *logging
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 15s
    depends_on:
      temporal:
        condition: service_healthy

volumes:
  postgres:
