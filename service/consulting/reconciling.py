"""Has the model compare new memories with their neighbours, and applies what it decides.

The model says only whether two memories repeat, complete or contradict each other. Which one stands is decided
here, by when each was said, and nothing outside their scope is ever touched.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from afterwit.learning.grounding import adds_nothing, agrees_with, loses_nothing, share_found
from afterwit.learning.lessons import joined_sources
from afterwit.learning.redaction import redact
from afterwit.llm.model import LanguageModel
from afterwit.llm.providers import BadReplyError
from afterwit.llm.questions import RECONCILE, Decision
from afterwit.models import MemoryKind
from afterwit.retrieval.embedder import searchable, similarity
from afterwit.retrieval.query import Query
from afterwit.retrieval.scorer import Scores
from afterwit.service.consulting.attempts import Batch, batches
from afterwit.service.consulting.profiles import rebuild_profile
from afterwit.service.core import Core
from afterwit.service.memories import ScopeWriter, new_memory
from afterwit.store import consultations, memories, scopes
from afterwit.store.database import Tx
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Consultation
from afterwit.store.scopes import ScopeKey

_MEMORIES_IN_A_CALL = 10
_CHARACTERS_IN_A_CALL = 8000
_NEIGHBOURS = 5
"""With no floor on similarity: "lives in Ghent" and "has moved to Oslo" conflict, yet may be far apart."""
_SAME_WORDS = 0.75
_SAME_MEANING = 0.88
_MAX_MERGED = 4000


def plan_reconciliation(core: Core, tenant_id: str, agent_id: str, calls: int) -> list[list[str]]:
    """At most one batch for each scope, since each decision builds on those before it."""
    with core.database.autocommit(tenant_id) as tx:
        waiting = consultations.waiting_memories(tx, agent_id, 200)
    users = {each.id: each.user_id for each in waiting}
    first: dict[str, list[str]] = {}
    for ids in batches(waiting, items=_MEMORIES_IN_A_CALL, size=_CHARACTERS_IN_A_CALL):
        first.setdefault(users[ids[0]], ids)
    return list(first.values())[:calls]


def reconcile(core: Core, model: LanguageModel, batch: Batch) -> Counter[str]:
    with core.database.autocommit(batch.tenant_id) as tx:
        waiting = memories.with_ids(tx, batch.ids)
    if not waiting:
        return Counter()
    uncompared = [each for each in waiting if each.consultation == Consultation.waiting]
    counts = _compare(core, model, batch.tenant_id, uncompared) if uncompared else Counter()
    return counts + rebuild_profile(core, model, batch.tenant_id, waiting[0].scope, batch.ids)


def _compare(core: Core, model: LanguageModel, tenant_id: str, new: Sequence[StoredMemory]) -> Counter[str]:
    scope = new[0].scope
    neighbours = {memory.id: _neighbours(core, tenant_id, memory) for memory in new if not memory.invalid_at}
    undecided = {memory_id for memory_id, found in neighbours.items() if found}
    in_view = {m.id: m for memory in new if memory.id in undecided for m in (memory, *neighbours[memory.id])}
    shown = dict(enumerate(sorted(in_view.values(), key=lambda memory: (memory.valid_from, memory.id)), 1))
    decisions: list[Decision] = []
    if shown:
        listing = [
            {
                "memory": number,
                "new": m.id in undecided,
                "said": f"{m.valid_from:%Y-%m-%d %H:%M}",
                "text": m.content,
            }
            for number, m in shown.items()
        ]
        decisions = _checked(
            model.ask(tenant_id, RECONCILE, {"memories": listing}).decisions, shown, undecided
        )
    with core.database.transaction(tenant_id) as tx:
        if (revision := scopes.advance_existing(tx, scope)) is None:
            return Counter()
        reconciler = _Reconciler(core, tx, scope, revision)
        for decision in decisions:
            if decision.action != "add" and decision.other is not None:
                reconciler.apply(decision, shown[decision.memory], shown[decision.other])
        consultations.mark(tx, [memory.id for memory in new], Consultation.compared)
    return Counter(memories_compared=len(new)) + reconciler.counts


def _neighbours(core: Core, tenant_id: str, memory: StoredMemory) -> list[StoredMemory]:
    query = Query.of(memory.content, core.embedder)
    with core.database.autocommit(tenant_id) as tx, core.indexes.visible_from(tx, memory.scope) as indexes:
        scores = Scores(query, [index.memories for index in indexes if index.key == memory.scope])
        rivals = (
            match
            for match in scores.most_relevant()
            if match.item.id != memory.id
            and match.item.invalid_at is None
            and not (match.item.pattern or match.item.provenance)
        )
        return [match.item for match in islice(rivals, _NEIGHBOURS)]


def _checked(
    decisions: list[Decision], shown: dict[int, StoredMemory], undecided: set[str]
) -> list[Decision]:
    """All of a reply is applied, or none of it."""
    asked = [each for each in decisions if each.memory in shown and shown[each.memory].id in undecided]
    if undecided - {shown[each.memory].id for each in asked}:
        raise BadReplyError("the reply leaves a memory undecided")
    for each in asked:
        if each.action != "add" and (each.other not in shown or each.other == each.memory):
            raise BadReplyError(f"a `{each.action}` names no other memory")
        if each.action == "merge" and not (each.text or "").strip():
            raise BadReplyError("a `merge` has no merged text")
    # In the order of saying. Of two decisions on one pair only the first applies, so one with text goes first.
    return sorted(asked, key=lambda each: (max(each.memory, each.other or 0), not each.text))


class _Reconciler:
    """Applies decisions under the scope's lock. One that would add or lose something leaves both memories."""

    def __init__(self, core: Core, tx: Tx, scope: ScopeKey, revision: int) -> None:
        self._core, self._tx, self._scope, self._revision = core, tx, scope, revision
        self.counts: Counter[str] = Counter()

    def apply(self, decision: Decision, memory: StoredMemory, other: StoredMemory) -> None:
        # Either may have been replaced since it was shown. A conflict passes on to its successor.
        first, second = (
            memories.latest_in_chain(self._tx, memory.id),
            memories.latest_in_chain(self._tx, other.id),
        )
        if not first or not second or first.id == second.id or first.invalid_at or second.invalid_at:
            return
        is_as_shown = (first.id, second.id) == (memory.id, other.id)
        text = redact(decision.text or "").strip() if is_as_shown else ""
        older, newer = sorted((first, second), key=lambda each: (each.valid_from, each.id))
        if decision.action == "supersede":
            self._supersede(older, newer, text)
        elif decision.action == "merge" and text and self._is_faithful(text, [older.content, newer.content]):
            self._merge(older, newer, text)
        elif decision.action == "skip" and is_as_shown and self._repeats(first, second):
            self._retire(first, into=second)
        else:
            self.counts["decisions_refused"] += 1

    def _supersede(self, older: StoredMemory, newer: StoredMemory, still_true: str) -> None:
        # Models often echo one of the two instead, which names nothing to keep.
        if share_found(still_true, [newer.content]) == 1 or share_found(older.content, [still_true]) == 1:
            still_true = ""
        if still_true and not adds_nothing(still_true, [older.content]):
            self.counts["decisions_refused"] += 1
            return
        memories.close(self._tx, older, newer.valid_from, newer.id, self._revision)
        self.counts["memories_superseded"] += 1
        if still_true:
            self._add(
                replace(
                    new_memory(self._scope, older.kind, still_true, newer.valid_from), sources=older.sources
                )
            )

    def _merge(self, older: StoredMemory, newer: StoredMemory, text: str) -> None:
        kind = MemoryKind.preference if MemoryKind.preference in (older.kind, newer.kind) else newer.kind
        merged = self._add(new_memory(self._scope, kind, text, newer.valid_from))
        for part in (older, newer):
            if part.id != merged and (into := memories.get(self._tx, merged)):
                self._retire(part, into)

    def _retire(self, memory: StoredMemory, into: StoredMemory) -> None:
        memories.close(self._tx, memory, into.valid_from, into.id, self._revision)
        sources = joined_sources(memory.sources, into.sources)
        kind = memory.kind if memory.kind == MemoryKind.preference else into.kind
        memories.change(self._tx, into.id, self._revision, sources=sources, kind=kind)
        self.counts["memories_merged"] += 1

    def _add(self, memory: StoredMemory) -> str:
        writer = ScopeWriter(self._tx, self._scope, self._revision, [memory], for_model=False)
        memory_id = writer.save(memory, searchable(self._core.embedder, [memory.content])[0])
        writer.flush()
        return memory_id

    def _repeats(self, memory: StoredMemory, other: StoredMemory) -> bool:
        return agrees_with(memory.content, other.content) and (
            share_found(memory.content, [other.content]) >= _SAME_WORDS
            or similarity(self._core.embedder, memory.content, other.content) >= _SAME_MEANING
        )

    @staticmethod
    def _is_faithful(text: str, parts: list[str]) -> bool:
        return len(text) <= _MAX_MERGED and adds_nothing(text, parts) and loses_nothing(text, parts)
