"""What the `interfaces` benchmark calls, in order. To time one more route or command, add a row.

`{name}` is one of the deployment's known values, `{n}` numbers the pass, and a row can give a value to later rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from afterwit.models import EpisodeIn, FeedbackIn, MemoryIn, RecallRequest
from benchmarks.workload import SCOPE

Known = dict[str, Any]
BATCH = 100


@dataclass(frozen=True)
class Call:
    line: str
    body: Callable[[Known], object] = lambda _: None
    gives: str | None = None
    """The name under which later rows find the `id` of this one's reply."""


def _runs(known: Known) -> list[object]:
    return [{"scope": SCOPE, "task": f"Refund order {known['n']}-{each}"} for each in range(BATCH)]


def _memories(known: Known) -> list[object]:
    return [{"scope": SCOPE, "content": f"Order {known['n']}-{each} came late."} for each in range(BATCH)]


def _feedback(known: Known) -> object:
    return {"episode_id": known["episode_id"], "score": 1}


def _skill(known: Known) -> object:
    rules = [{"content": f"Refund within {known['n']} days."}]
    return {"agent_id": known["agent_id"], "name": "refunds", "description": "Refunds", "bullets": rules}


def _note(known: Known) -> object:
    text = f"# Desk\n\nIt closes on day {known['n']}."
    return {"files": [{"path": "desk.md", "text": text, "role": "note", "layer": "passive", "prior": 0.5}]}


def _last_day(known: Known) -> dict[str, object]:
    return {"agent_id": known["agent_id"], "last_hours": 24}


_AGENT = "/v1/agents/{agent_id}"
ROUTES = (
    Call("GET /healthz"),
    Call("GET /readyz"),
    Call("GET /metrics"),
    Call("GET /v1/episodes/{episode_id}"),
    Call("GET /v1/episodes/latest?agent_id={agent_id}&session_id={session_id}"),
    Call("POST /v1/episodes:batch", _runs),
    Call("POST /v1/feedback", _feedback),
    Call("POST /v1/memories", lambda known: {"scope": SCOPE, "content": f"Has {known['n']} cats."}),
    Call("POST /v1/memories:batch", _memories),
    Call("GET /v1/memories?agent_id={agent_id}&user_id={user_id}"),
    Call("GET /v1/skills?agent_id={agent_id}"),
    Call("GET /v1/skills/{skill_id}"),
    Call("GET /v1/skills/{skill_id}/SKILL.md"),
    Call("POST /v1/skills", _skill),
    Call("POST /v1/skills/{skill_id}/pin", lambda known: {"pinned": bool(known["n"] % 2)}),
    Call("GET /v1/skills/{skill_id}/versions"),
    Call("GET /v1/skills/{skill_id}/diff"),
    Call("GET /v1/skills/{skill_id}/export"),
    Call("POST /v1/skills/{skill_id}/rollback", lambda _: {"version": 1}),
    Call("GET /v1/changesets?status=applied"),
    Call(f"GET {_AGENT}/insights"),
    Call(f"GET {_AGENT}/export?limit=1000"),
    Call("GET /v1/admin/audit"),
    Call("GET /v1/agents"),
    Call(f"GET {_AGENT}/runtime"),
    Call(f"POST {_AGENT}/reflect"),
    Call(f"POST {_AGENT}/retry"),
    Call(f"GET {_AGENT}/settings"),
    Call(f"PATCH {_AGENT}/settings", lambda known: {"merge_cap": known["n"] % 2}),
    Call(f"GET {_AGENT}/packs"),
    Call(f"GET {_AGENT}/packs/{{pack_id}}"),
    Call(f"GET {_AGENT}/packs/{{pack_id}}/diff"),
    Call(f"GET {_AGENT}/packs/{{pack_id}}/files"),
    Call(f"POST {_AGENT}/packs", lambda known: known["pack"]),
    Call(f"POST {_AGENT}/packs/rollback", lambda known: {"pack_id": known["pack_id"]}),
    Call(f"GET {_AGENT}/events"),
    Call(f"POST {_AGENT}/teacher-artifacts", lambda _: {"content": "Be brief."}, gives="artifact_id"),
    Call(f"GET {_AGENT}/teacher-artifacts"),
    Call(f"DELETE {_AGENT}/teacher-artifacts/{{artifact_id}}"),
    Call(f"POST {_AGENT}/workspace/files", _note),
    Call(f"POST {_AGENT}/workspace/prune", lambda _: {"keep": []}),
    Call("POST /v1/backfills", lambda known: _last_day(known) | {"page_size": 1}, gives="backfill_id"),
    Call("GET /v1/backfills"),
    Call("GET /v1/backfills/{backfill_id}"),
    Call("POST /v1/backfills/{backfill_id}/cancel"),
    Call("POST /v1/backfill-schedules", lambda k: _last_day(k) | {"cron": "0 3 1 1 *"}, gives="schedule_id"),
    Call("GET /v1/backfill-schedules"),
    Call("POST /v1/backfill-schedules/{schedule_id}/pause"),
    Call("POST /v1/backfill-schedules/{schedule_id}/resume"),
    Call("DELETE /v1/backfill-schedules/{schedule_id}"),
    Call("POST /v1/admin/api-keys", lambda _: {"name": "timed"}, gives="key_id"),
    Call("GET /v1/admin/api-keys"),
    Call("DELETE /v1/admin/api-keys/{key_id}"),
    Call("GET /v1/admin/usage"),
)

_FOR = "--agent {agent_id}"
COMMANDS = (
    Call("--version"),
    Call("status"),
    Call("usage"),
    Call("episode {episode_id}"),
    Call(f"recall 'Find me a flight' --user {{user_id}} {_FOR}"),
    Call(f"remember 'Has {{n}} dogs.' --user {{user_id}} {_FOR}"),
    Call(f"retry {_FOR}"),
    Call(f"settings {_FOR}"),
    Call(f"skills {_FOR}"),
    Call(f"skills show {{skill_id}} {_FOR}"),
    Call(f"skills rules {_FOR}"),
    Call("review"),
    Call(f"insights {_FOR}"),
    Call("audit"),
    Call(f"packs {_FOR}"),
    Call(f"packs show {_FOR}"),
    Call(f"packs diff {{pack_id}} {_FOR}"),
    Call(f"packs write {{pack_id}} pack-{{n}} {_FOR}"),
    Call("packs activate pack-{n}"),
    Call(f"packs rollback {{pack_id}} {_FOR}"),
    Call(f"events export events.jsonl {_FOR}"),
    Call(f"teach add 'Be kind.' --json {_FOR}", gives="artifact_id"),
    Call(f"teach list {_FOR}"),
    Call(f"teach withdraw {{artifact_id}} {_FOR}"),
    Call("keys create timed --json", gives="key_id"),
    Call("keys list"),
    Call("keys revoke {key_id}"),
    Call(f"backfill --from 2020-01-01 --to 2020-01-02 --json {_FOR}", gives="backfill_id"),
    Call("backfill follow {backfill_id}"),
    Call("backfill list"),
    Call("backfill cancel {backfill_id}"),
    Call(f"backfill schedule create --last 1d --every 7d --json {_FOR}", gives="schedule_id"),
    Call("backfill schedule list"),
    Call("backfill schedule pause {schedule_id}"),
    Call("backfill schedule resume {schedule_id}"),
    Call("backfill schedule remove {schedule_id}"),
    Call(f"import runs.jsonl {_FOR}"),
    Call(f"init notes {_FOR}"),
)

# A client's method, its request model, and the same request over plain HTTP.
METHODS = (
    ("recall", RecallRequest, Call("POST /v1/recall", lambda _: {"scope": SCOPE, "query": "Find a flight"})),
    ("record", EpisodeIn, Call("POST /v1/episodes", lambda _: {"scope": SCOPE, "task": "Find a flight"})),
    ("remember", MemoryIn, Call("POST /v1/memories", lambda _: {"scope": SCOPE, "content": "Has a cat."})),
    ("feedback", FeedbackIn, Call("POST /v1/feedback", _feedback)),
)
