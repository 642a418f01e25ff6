-- Run once by the superuser, on an empty volume. Neither role can bypass row-level security,
-- or enter the other's databases.
\getenv afterwit_password AFTERWIT_DB_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD

CREATE ROLE afterwit LOGIN PASSWORD :'afterwit_password';
CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';

CREATE DATABASE afterwit OWNER afterwit;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE ALL ON DATABASE afterwit, temporal, temporal_visibility FROM PUBLIC;

\connect afterwit
CREATE EXTENSION vector;
