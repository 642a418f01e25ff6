"""Exporting all that is held about a user, and erasing it with all that was derived from it."""

import hmac
import json
import secrets
from collections import Counter
from collections.abc import Iterator

from afterwit.models import OpCounts
from afterwit.models.admin import Erasure
from afterwit.service.access import Caller, revoke_keys_of
from afterwit.service.core import Core
from afterwit.service.cycle.filing import relocate_topic
from afterwit.service.cycle.publishing import publish_lessons
from afterwit.service.packs.materializing import Grant, Materialized, materialize
from afterwit.service.skills.erasing import erase_from_history
from afterwit.store import agents, audit, errands, findings, scopes, skills, topics, traces, users
from afterwit.store.database import Tx
from afterwit.store.errands import Errand
from afterwit.store.ids import new_id
from afterwit.store.scopes import ScopeKey

_EPISODES_AT_ONCE = 10_000


def export_user(core: Core, caller: Caller, user_id: str) -> Iterator[str]:
    """JSON Lines of `{table, row}`, for every agent of the tenant. It is audited before the first is asked for."""
    with core.database.autocommit(caller.tenant_id) as tx:
        audit.note(tx, caller.actor, "user.exported", caller.tenant_id)
    return _lines(core, caller.tenant_id, user_id)


def _lines(core: Core, tenant_id: str, user_id: str) -> Iterator[str]:
    with core.database.transaction(tenant_id) as tx:
        for table, rows in users.rows_as_json(tx, user_id):
            yield "".join(f'{{"table": {json.dumps(table)}, "row": {row}}}\n' for row in rows)


def erase_user(core: Core, caller: Caller, user_id: str) -> Erasure:
    """Once it answers, only the retraining of routers is left."""
    # Committed first and apart, or the user's keys could go on writing for as long as the rest takes.
    revoke_keys_of(core, caller, user_id)
    erasure_id, receipt, counts = new_id("era"), secrets.token_hex(16), Counter[str]()
    with core.database.transaction(caller.tenant_id) as tx:
        traces.erase_user(tx, user_id)  # First, or a late span would make a run of theirs again.
        own = [ScopeKey(agent_id, user_id) for agent_id in users.agent_ids(tx, user_id)]
        for scope in own:  # Runs before scopes, as learning and retention lock them.
            users.lock_episodes(tx, scope)
        for scope in own:
            counts.update(_erase(core.hurried, tx, scope, erasure_id))
        # The key is not stored, so only who holds the receipt can tell from the log which user this was.
        user_hash = hmac.new(receipt.encode(), user_id.encode(), "sha256").hexdigest()
        audit.note(tx, caller.actor, "user.erased", erasure_id, user_hash=user_hash, **counts)
    return Erasure(id=erasure_id, receipt=receipt, **counts)


def retrain(core: Core, errand: Errand) -> Materialized:
    """Whether or not the agent is paused."""
    return materialize(
        core, Grant(errand.tenant_id, errand.agent_id, errand.subject, OpCounts()), core.embedder
    )


def _erase(core: Core, tx: Tx, scope: ScopeKey, erasure_id: str) -> dict[str, int]:
    shared = ScopeKey(scope.agent_id)
    revision = scopes.advance(tx, [shared, scope])[shared]
    runs = users.lock_episodes(tx, scope)  # Once more, for any that came and was learned from in between.
    batches = (runs[start : start + _EPISODES_AT_ONCE] for start in range(0, len(runs), _EPISODES_AT_ONCE))
    filed = [each for batch in batches for each in findings.of_episodes(tx, batch)]
    touched, has_taught_router = users.topic_ids(tx, scope), users.has_taught_router(tx, scope)
    skill_ids = {skill_id for topic_id in touched if (skill_id := topics.get(tx, topic_id).skill_id)}
    counts = users.remove(tx, scope)
    counts["rules"] = publish_lessons(core, tx, scope.agent_id, filed)["rules_removed"]
    rewritten = [
        erase_from_history(core, tx, skill, set(runs), revision) for skill in skills.with_ids(tx, skill_ids)
    ]
    users.remove_refused_changes(tx, scope.agent_id, runs)
    for topic_id in touched:
        if topics.newest_examples(tx, topic_id):
            relocate_topic(core, tx, topic_id, revision)
        else:
            users.remove_topic(tx, topic_id)
    if has_taught_router or counts["rules"] or any(rewritten):
        scopes.set_active_pack(tx, scope.agent_id, None)
        users.remove_packs(tx, scope.agent_id)
        agents.ask_for_pack(tx, scope.agent_id)
        errands.ask(tx, errands.Kind.erase_user, scope.agent_id, erasure_id)
    if touched or has_taught_router:
        scopes.mark_purged(tx, shared)
    return counts
