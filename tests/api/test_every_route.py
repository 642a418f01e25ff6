"""Walks the whole schema as each kind of caller who must be kept out."""

import re

import httpx
import pytest

from tests.api.every_route import AGENT, KEYS, ROUTES, SECRET, SKILL, call, furnish, quotes_an_id

GUARDED = [route for route in ROUTES if ROUTES[route].scope]
READS = [route for route in GUARDED if route.startswith("GET")]
AUDITED_READS = ("GET /v1/admin/users/{user_id}", f"GET {AGENT}/export", f"GET {AGENT}/events")
LISTS = [route for route in READS if not quotes_an_id(route) and route not in AUDITED_READS]
FOLLOW_BACKGROUND_WORK = ("GET /v1/agents", f"GET {AGENT}/runtime", "GET /v1/backfills")


@pytest.fixture(scope="module")
def bystander(server):
    """A tenant, and what it could read before the owner had stored anything."""
    made = server.new_tenant()
    with made.http:
        yield made, readable(made.http, {}, LISTS)


@pytest.fixture(scope="module")
def ids(owner, bystander, services):
    return furnish(owner, services)


def walk(client, ids, routes=GUARDED):
    return {route: call(client, route, ids) for route in routes}


def statuses(responses):
    return {route: response.status_code for route, response in responses.items()}


def readable(client, ids, routes):
    """What the routes show, less the two values that change with time alone."""
    return {
        route: re.sub(r'"(freshness|last_used_at)":[^,}]*', "", response.text)
        for route, response in walk(client, ids, routes).items()
    }


def state(owner, ids):
    return readable(
        owner.http, ids, [route for route in READS if route not in AUDITED_READS + FOLLOW_BACKGROUND_WORK]
    )


def test_every_route_of_the_schema_is_walked(server):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]

    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(ROUTES)


def test_without_a_key_only_the_probes_answer(server, ids):
    with httpx.Client(base_url=server.url) as anonymous:
        responses = walk(anonymous, ids, ROUTES)

    assert statuses(responses) == {route: 401 if route in GUARDED else 200 for route in ROUTES}
    assert {responses[route].headers["www-authenticate"] for route in GUARDED} == {"Bearer"}


@pytest.mark.parametrize("scope", ["learn", "review", "admin"])
def test_a_key_with_every_other_scope_is_forbidden(server, owner, ids, scope):
    key = owner.post(KEYS, {"name": "narrow", "scopes": list({"learn", "review", "admin"} - {scope})})["key"]
    routes = [route for route in GUARDED if ROUTES[route].scope == scope]

    with server.client(key) as client:
        assert statuses(walk(client, ids, routes)) == dict.fromkeys(routes, 403)


def test_the_owner_reaches_every_object_with_just_the_routes_scope(server, tenant, services):
    """Otherwise the 404s of the other tests would prove nothing."""
    ids, scopes = furnish(tenant, services), ("learn", "review", "admin")
    keys = {scope: tenant.post(KEYS, {"name": scope, "scopes": [scope]})["key"] for scope in scopes}
    reached = {}
    with server.client(tenant.key) as client:
        for route in sorted(GUARDED, key=lambda route: (route not in READS, route.startswith("DELETE"))):
            client.headers["Authorization"] = f"Bearer {keys[ROUTES[route].scope]}"
            reached[route] = call(client, route, ids).status_code

    assert {route: status for route, status in reached.items() if status in (401, 403, 404, 422, 500)} == {}


def test_another_tenants_data_makes_no_difference_to_lists_and_counts(bystander, ids):
    tenant, before = bystander

    assert readable(tenant.http, ids, LISTS) == before


def test_another_tenant_finds_nothing_and_changes_nothing(owner, ids, tenant):
    before = state(owner, ids)

    responses = walk(tenant.http, ids)

    quoting = {route: ROUTES[route].refusal or 404 for route in GUARDED if quotes_an_id(route)}
    assert {route: responses[route].status_code for route in quoting} == quoting
    hidden = re.compile("|".join(map(re.escape, (SECRET, owner.id, *ids.values()))))
    assert [
        route for route in responses if route not in quoting and hidden.search(responses[route].text)
    ] == []
    assert state(owner, ids) == before


@pytest.mark.parametrize(
    "binding", [{"agent_id": "sales"}, {"user_id": "bob"}, {"agent_id": "support", "user_id": "bob"}], ids=str
)
def test_a_key_bound_to_another_agent_or_user_finds_nothing_and_changes_nothing(server, owner, ids, binding):
    key = owner.post(KEYS, {"name": "bound", **binding})["key"]
    before = state(owner, ids)
    # An agent's skills are served to all of its users.
    is_of_agent = binding.get("agent_id", "support") == "support"
    shared = {route for route in GUARDED if is_of_agent and ROUTES[route].confines and SKILL in route}

    with server.client(key) as client:
        found = statuses(walk(client, ids))

    assert {route for route in GUARDED if found[route] not in (403, 404)} == shared
    assert state(owner, ids) == before


def test_a_bound_key_is_let_in_only_by_routes_that_confine_it(server, tenant, ids):
    key = tenant.post(KEYS, {"name": "bound", "agent_id": "support", "user_id": "ann"})["key"]

    with server.client(key) as client:
        found = statuses(walk(client, ids))

    assert {route for route in GUARDED if found[route] != 403} == {r for r in GUARDED if ROUTES[r].confines}
