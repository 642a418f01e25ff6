"""A valid request to each route, aimed at what `furnish` made. A new route needs a line in `ROUTES`."""

import json
from dataclasses import dataclass, field
from string import Template

from afterwit.store import deliveries
from tests.otlp import Trace, request
from tests.server import eventually

SECRET = "quokka"
"""It is in every text that `furnish` stores, and in no request."""
AGENT, SKILL, KEYS = "/v1/agents/{agent_id}", "/v1/skills/{ref}", "/v1/admin/api-keys"
NAMES = {"agent_id": "support", "user_id": "ann", "agent_and_user": "support/ann", "path": "notes.txt"}
_OF_AGENT = {"agent_id": "support"}
_SCOPE = {"scope": {"agent_id": "support", "user_id": "ann"}}
_SCHEDULE = {**_OF_AGENT, "last_hours": 1, "cron": "0 0 1 1 *"}
_BACKFILL = {**_OF_AGENT, "until": "2001-01-01T00:00:00Z"}
_SPANS = request(Trace().agent(1, values={"afterwit.agent_id": "support", "user.id": "ann"}))


@dataclass(frozen=True)
class Route:
    scope: str | None
    body: object = None
    query: dict = field(default_factory=dict)
    confines: bool = False
    """Open to bound keys."""
    refusal: int | None = None
    """What everyone with the scope is told, before any id is looked up."""


def _document(text):
    return f"---\nname: refunds\ndescription: Use for refunds.\n---\n\n- {text}\n"


ROUTES = {
    "GET /healthz": Route(None),
    "GET /readyz": Route(None),
    "GET /metrics": Route(None),
    "POST /v1/recall": Route("learn", {**_SCOPE, "query": "refund"}, confines=True),
    "POST /v1/ask": Route("learn", {**_SCOPE, "question": "refund"}, confines=True),
    "POST /v1/episodes": Route("learn", _SCOPE, confines=True),
    "POST /v1/episodes:batch": Route("learn", [_SCOPE], confines=True),
    "POST /v1/traces": Route("learn", _SPANS, confines=True),
    "GET /v1/episodes/latest": Route(
        "learn", query={**_OF_AGENT, "session_id": "$session_id"}, confines=True
    ),
    "GET /v1/episodes/{episode_id}": Route("learn", confines=True),
    "POST /v1/feedback": Route("learn", {"episode_id": "$episode_id", "score": 0}, confines=True),
    "POST /v1/memories": Route("learn", {**_SCOPE, "content": "No", "replaces": "$memory_id"}, confines=True),
    "POST /v1/memories:batch": Route("learn", [{**_SCOPE, "content": "Opens at nine"}], confines=True),
    "GET /v1/memories": Route("learn", query=_SCOPE["scope"], confines=True),
    "GET /v1/profiles/{agent_and_user}": Route("learn", confines=True),
    "POST /v1/memories/{memory_id}/approve": Route("review"),
    "PATCH /v1/memories/{memory_id}": Route("review", {"content": "Refunds take a year"}),
    "DELETE /v1/memories/{memory_id}": Route("review"),
    "GET /v1/skills": Route("learn", query=_OF_AGENT),
    f"GET {SKILL}": Route("learn"),
    f"GET {SKILL}/SKILL.md": Route("learn", confines=True),
    f"GET {SKILL}/export": Route("learn", confines=True),
    f"GET {SKILL}/files": Route("learn", confines=True),
    f"GET {SKILL}/files/{{path}}": Route("learn", confines=True),
    f"GET {SKILL}/versions": Route("learn"),
    f"GET {SKILL}/diff": Route("learn"),
    "POST /v1/skills": Route(
        "review", {**_OF_AGENT, "name": "refunds", "description": "Any.", "body": "- No"}
    ),
    "POST /v1/skills/import": Route("review", {**_OF_AGENT, "markdown": _document("Never refund.")}),
    "POST /v1/skills/{skill_id}/pin": Route("review", {"pinned": True}),
    "POST /v1/skills/{skill_id}/rollback": Route("review", {"version": 1}),
    "POST /v1/skills/{skill_id}/evolve": Route("review"),
    "POST /v1/skills/{skill_id}/archive": Route("review"),
    "POST /v1/skills/{skill_id}/restore": Route("review"),
    "DELETE /v1/skills/{skill_id}": Route("review"),
    "GET /v1/changesets": Route("review", query={"status": ""}),
    "GET /v1/changesets/{changeset_id}/proposal": Route("review"),
    "POST /v1/changesets/{changeset_id}/review": Route("review", {"approve": False}),
    "GET /v1/agents": Route("learn"),
    f"GET {AGENT}/runtime": Route("learn"),
    f"GET {AGENT}/insights": Route("learn"),
    f"GET {AGENT}/settings": Route("learn"),
    f"PATCH {AGENT}/settings": Route("review", {"single_user": True, "paused": True}),
    f"GET {AGENT}/export": Route("review"),
    f"GET {AGENT}/events": Route("review"),
    f"POST {AGENT}/reflect": Route("review"),
    f"POST {AGENT}/retry": Route("review"),
    f"POST {AGENT}/curate": Route("review"),
    f"POST {AGENT}/replay": Route("review", {}),
    f"GET {AGENT}/packs": Route("learn"),
    f"GET {AGENT}/packs/{{pack_id}}": Route("learn"),
    f"GET {AGENT}/packs/{{pack_id}}/diff": Route("learn"),
    f"GET {AGENT}/packs/{{pack_id}}/files": Route("review"),
    f"POST {AGENT}/packs": Route("review", {"files": {}}, refusal=400),
    f"POST {AGENT}/packs/rollback": Route("review", {"pack_id": "$pack_id"}),
    f"GET {AGENT}/teacher-artifacts": Route("learn"),
    f"POST {AGENT}/teacher-artifacts": Route("review", {"kind": "suppression", "block_id": "$skill_id"}),
    f"DELETE {AGENT}/teacher-artifacts/{{artifact_id}}": Route("review"),
    f"POST {AGENT}/workspace/files": Route("review", {"files": []}),
    f"POST {AGENT}/workspace/prune": Route("review", {"keep": []}),
    "GET /v1/backfills": Route("review"),
    "POST /v1/backfills": Route("review", _BACKFILL),
    "GET /v1/backfills/{backfill_id}": Route("review"),
    "POST /v1/backfills/{backfill_id}/cancel": Route("review"),
    "GET /v1/backfill-schedules": Route("review"),
    "POST /v1/backfill-schedules": Route("review", _SCHEDULE),
    "POST /v1/backfill-schedules/{schedule_id}/resume": Route("review"),
    "POST /v1/backfill-schedules/{schedule_id}/pause": Route("review"),
    "DELETE /v1/backfill-schedules/{schedule_id}": Route("review"),
    "GET /v1/admin/audit": Route("admin"),
    "POST /v1/admin/purge": Route("admin"),
    "GET /v1/admin/usage": Route("admin"),
    "GET /v1/admin/webhook-deliveries": Route("admin"),
    "POST /v1/admin/webhook-deliveries/{delivery_id}/retry": Route("admin", refusal=409),
    f"GET {KEYS}": Route("admin"),
    f"POST {KEYS}": Route("admin", {"name": "another"}),
    f"DELETE {KEYS}/{{key_id}}": Route("admin"),
    "GET /v1/admin/users/{user_id}": Route("admin"),
    "DELETE /v1/admin/users/{user_id}": Route("admin"),
}


def furnish(tenant, services):
    """Makes an object of each kind, and gives their ids by the name that routes have for them."""
    agent, ann = "/v1/agents/support", {"agent": "support", "user": "ann"}
    notes = {"path": "notes.txt", "content": "cXVva2th"}
    document = _document(f"Ask the {SECRET}.")
    skill = tenant.post("/v1/skills/import", {**_OF_AGENT, "markdown": document, "files": [notes]})
    ids = {
        "ref": skill["skill_id"],
        "skill_id": skill["skill_id"],
        "changeset_id": skill["changeset_id"],
        "session_id": "chat-with-ann",
        "episode_id": tenant.record(
            f"Refund the {SECRET}", session_id="chat-with-ann", outcome="success", **ann
        ),
        "memory_id": tenant.remember(f"Likes a refund by {SECRET}", kind="preference", **ann),
        "artifact_id": tenant.post(f"{agent}/teacher-artifacts", {"content": f"Refund a {SECRET}."})["id"],
        "schedule_id": tenant.post("/v1/backfill-schedules", _SCHEDULE | {"last_hours": 2})["id"],
        "backfill_id": tenant.post("/v1/backfills", _BACKFILL | {"until": "2002-01-01T00:00:00Z"})["id"],
        "key_id": tenant.post(KEYS, {"name": SECRET})["id"],
        "delivery_id": f"memory.pending:{SECRET}",
    }
    with services.core.database.transaction(tenant.id) as tx:
        deliveries.add(tx, ids["delivery_id"], "support")
    eventually(lambda: tenant.get(f"/v1/backfills/{ids['backfill_id']}")["status"] == "completed")
    tenant.learn("support")
    tenant.http.patch(f"{agent}/settings", json={"paused": True}).raise_for_status()
    return ids | {"pack_id": tenant.get(f"{agent}/packs/active")["pack_id"]}


def quotes_an_id(route):
    placeholders = {part.strip("{}") for part in route.split("/") if part.startswith("{")}
    return bool(placeholders - NAMES.keys()) or "$" in json.dumps([ROUTES[route].body, ROUTES[route].query])


def call(client, route, ids):
    method, path = route.split()
    template = Template(json.dumps([ROUTES[route].body, ROUTES[route].query]))
    body, query = json.loads(template.substitute(ids))
    return client.request(method, path.format(**NAMES, **ids), json=body, params=query)
