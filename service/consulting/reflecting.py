"""Has the model read runs, and commits those of its proposals that hold up."""

from collections import Counter
from dataclasses import replace

from afterwit.learning.findings import Finding, Proposal, proposed
from afterwit.learning.labels import Label
from afterwit.learning.paraphrases import owning_words
from afterwit.learning.reflection import (
    MAX_EDITS,
    MAX_MEMORIES,
    accepted_memory,
    accepted_rule,
    judged_reward,
    rewords,
    went_wrong,
)
from afterwit.learning.words import normalized
from afterwit.llm.model import LanguageModel
from afterwit.llm.questions import REFLECT, Edit, Reflection
from afterwit.models import LabelSource, MemoryKind, Section
from afterwit.retrieval.embedder import searchable
from afterwit.service.consulting.attempts import Batch, batches
from afterwit.service.consulting.briefing import Briefing, brief
from afterwit.service.core import Core
from afterwit.service.cycle.filing import Showing, file_findings
from afterwit.service.cycle.publishing import publish_lessons
from afterwit.service.memories import ScopeWriter, new_memory
from afterwit.service.memories.holding import Gate
from afterwit.store import agents, consultations, episodes, evidence, findings, memories, recalls, scopes
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.records import Consultation

_RUNS_IN_A_CALL = 8
_STORED_BYTES_IN_A_CALL = 16_000  # Compressed, so about three times as many characters.


def plan_reflection(core: Core, tenant_id: str, agent_id: str, calls: int) -> list[list[str]]:
    with core.database.autocommit(tenant_id) as tx:
        waiting = consultations.waiting_episodes(tx, agent_id, 200)
    return batches(waiting, items=_RUNS_IN_A_CALL, size=_STORED_BYTES_IN_A_CALL)[:calls]


def reflect(core: Core, model: LanguageModel, batch: Batch) -> Counter[str]:
    with core.database.autocommit(batch.tenant_id) as tx:
        shown = episodes.awaiting_model(tx, batch.ids)
        if not shown:
            return Counter()
        briefing = brief(tx, shown, consultations.most_attempts(tx, batch.ids))
    reply = model.ask(batch.tenant_id, REFLECT, briefing.data)
    with core.database.transaction(batch.tenant_id) as tx:
        # No lock was held during the call: a run may since have been learned from, erased, moved or given feedback.
        now = {episode.id: episode for episode in episodes.awaiting_model(tx, batch.ids, lock=True)}
        runs = {
            n: each
            for n, each in enumerate(shown, 1)
            if each.id in now and (now[each.id].scope, now[each.id].feedback) == (each.scope, each.feedback)
        }
        counts = Counter(runs_read=len(runs)) + _judge(tx, runs, reply)
        _mark_rules(tx, runs, briefing, reply)
        counts += _edit_skills(core, tx, batch.agent_id, runs, briefing, reply)
        if briefing.takes_memories:
            counts += _remember(core, tx, runs, reply)
        consultations.mark(tx, [episode.id for episode in runs.values()], Consultation.done)
        if runs:
            agents.ask_for_pack(tx, batch.agent_id)
    return counts


def _judge(tx: Tx, runs: dict[int, StoredEpisode], reply: Reflection) -> Counter[str]:
    counts: Counter[str] = Counter()
    for verdict in reply.verdicts:
        episode, reward = runs.get(verdict.run), judged_reward(verdict.outcome, verdict.confidence)
        if episode and episode.reward is None and reward is not None:
            label = Label(reward, LabelSource.teacher)
            episodes.set_labels(tx, {episode.id: label})
            evidence.relabel(tx, episode.id, label)
            recalls.set_label(tx, episode.id, label)
            runs[verdict.run] = replace(episode, reward=reward)
            counts["teacher_labels"] += 1
    return counts


def _mark_rules(tx: Tx, runs: dict[int, StoredEpisode], briefing: Briefing, reply: Reflection) -> None:
    for number, episode in runs.items():
        given = briefing.given[episode.id]
        effects = {
            mark.rule_id: mark.effect for mark in reply.marks if mark.run == number and mark.rule_id in given
        }
        for skill_id in {skill.id for skill in given.values()} if episode.reward is not None else ():
            own = {rule_id: effect for rule_id, effect in effects.items() if given[rule_id].id == skill_id}
            helped = [rule_id for rule_id, effect in own.items() if effect == "helped"]
            evidence.set_marks(tx, episode.id, skill_id, helped=helped, harmed=sorted(own.keys() - helped))


def _edit_skills(
    core: Core, tx: Tx, agent_id: str, runs: dict[int, StoredEpisode], briefing: Briefing, reply: Reflection
) -> Counter[str]:
    """A model's rule is a finding like any other: it stays with its user until another user's run backs it."""
    showings = []
    filed = findings.of_episodes(tx, [episode.id for episode in runs.values()])
    noted = {(each.sighting.episode_id, normalized(each.sighting.finding.text)) for each in filed}
    for number, episode in runs.items():
        if went_wrong(episode.run, episode.feedback, episode.reward):
            edits = [
                e for e in reply.edits if e.run == number and (episode.id, normalized(e.rule)) not in noted
            ][:MAX_EDITS]
            found = [f for edit in edits if (f := _finding(edit, episode, briefing))]
            showings += [Showing(episode, found, episode.occurred_at)] if found else []
    counts = file_findings(core, tx, agent_id, showings)
    return counts + publish_lessons(
        core, tx, agent_id, findings.of_episodes(tx, [s.episode.id for s in showings])
    )


def _finding(edit: Edit, episode: StoredEpisode, briefing: Briefing) -> Finding | None:
    if not (text := accepted_rule(edit.rule)):
        return None
    given = briefing.given[episode.id]
    skill = given.get(edit.rule_id or "") or next(
        (each for each in given.values() if each.name == edit.skill), None
    )
    old = next((rule for rule in skill.rules if rule.id == edit.rule_id), None) if skill else None
    # Only a learned rule is reworded; otherwise the new one stands beside it.
    replaces = (
        old.id if old and edit.action == "update" and old.pattern and rewords(text, old.content) else None
    )
    proposal = Proposal(Section(edit.section), skill.id if skill else None, replaces)
    finding = proposed(text, proposal, episode.run, episode.user_id)
    return replace(finding, statement=owning_words(finding.statement, briefing.read))


def _remember(core: Core, tx: Tx, runs: dict[int, StoredEpisode], reply: Reflection) -> Counter[str]:
    extracted = []
    for number, episode in sorted(runs.items(), key=lambda item: item[1].occurred_at):
        for each in [each for each in reply.memories if each.run == number][:MAX_MEMORIES]:
            if content := accepted_memory(each.content, episode.run):
                memory = new_memory(episode.scope, MemoryKind(each.kind), content, episode.occurred_at)
                extracted.append(replace(memory, sources=[episode.id]))
    if not extracted:
        return Counter()
    scope = extracted[0].scope
    revision = scopes.advance_one(tx, scope)
    # Read again, a run must not bring back what it once taught and something later replaced.
    taught = memories.taught_by(tx, scope, [memory.sources[0] for memory in extracted])
    fresh = [
        memory
        for memory in extracted
        if (memory.content_key, memory.sources[0]) not in taught and not memories.was_dismissed(tx, memory)
    ]
    writer, gate = ScopeWriter(tx, scope, revision, fresh, for_model=True), Gate(core, tx)
    for memory, indexed in zip(
        fresh, searchable(core.embedder, [memory.content for memory in fresh]), strict=True
    ):
        if not gate.stops(memory):
            writer.save(memory, indexed)
    writer.flush()
    return +Counter(memories_extracted=len(fresh))
