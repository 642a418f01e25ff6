import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg import sql

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import local_postgres, postgres


def at_once(call, arguments):
    """Calls `call` with each argument, all released together, and gives the results in order."""
    arguments = list(arguments)
    start = threading.Barrier(len(arguments))

    def released(argument):
        start.wait()
        return call(argument)

    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(released, arguments))


def post_raw(tenant, path, body, **headers):
    """Sends what httpx refuses to encode: NaN, half a surrogate pair, or bytes as they are."""
    content = json.dumps(body) if isinstance(body, dict | list) else body
    return tenant.http.post(path, content=content, headers={"Content-Type": "application/json", **headers})


def complaint(response):
    """Where a 422 says that the request is wrong, and why."""
    assert response.status_code == 422, response.text
    return " ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in response.json()["detail"])


def pages(tenant, path, *, cursor="id", **params):
    found = []
    while page := tenant.get(path, **params):
        found.append(page)
        params["after"] = page[-1][cursor]
    return found


def recalled(tenant, query, **fields):
    return [memory["content"] for memory in tenant.recall(query, **fields)["memories"]]


def served(tenant, query, **fields):
    return [skill["name"] for skill in tenant.recall(query, **fields)["skills"]]


def told(tenant, query, **fields):
    return tenant.recall(query, **fields)["instructions"]


def dialogue(*turns):
    return [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]


def episode_count(tenant, agent="default"):
    runtime = tenant.runtime(agent)
    return (
        runtime["learned"]
        + runtime["set_aside"]
        + runtime["pending"]["live"]
        + runtime["pending"]["backfill"]
    )


def everything_stored(server, tenant):
    """The tenant's rows in every table, as text."""
    tables = "SELECT table_name FROM information_schema.columns WHERE column_name = 'tenant_id'"
    rows = sql.SQL("SELECT stored::text FROM {} stored WHERE tenant_id = %s")
    with (
        local_postgres(server.home, Settings().cache) as url,
        psycopg.connect(url.replace("+psycopg", "")) as database,
    ):
        return "\n".join(
            row
            for (table,) in database.execute(tables).fetchall()
            for (row,) in database.execute(rows.format(sql.Identifier(table)), [tenant.id])
        )


def database_dump(server):
    """All of the database, for every tenant. `bytea` is in hexadecimal."""
    cache = Settings().cache
    with local_postgres(server.home, cache) as url:
        command = [postgres.PROGRAMS.installed_in(cache) / "pg_dump", url.replace("+psycopg", "")]
        return subprocess.run(command, capture_output=True, check=True).stdout
