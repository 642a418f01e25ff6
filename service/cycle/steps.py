"""The three steps that take a recorded episode to a learned one."""

from collections import Counter
from collections.abc import Sequence

from afterwit.learning.labels import Label, label
from afterwit.learning.reflection import is_worth_reading, went_wrong
from afterwit.models import LabelSource
from afterwit.service.canaries import wake_decided
from afterwit.service.core import Core
from afterwit.service.cycle.filing import confirm_topics, file_findings
from afterwit.service.cycle.publishing import publish_lessons
from afterwit.service.cycle.showings import showings_of
from afterwit.service.cycle.stages import Step
from afterwit.store import agents, consultations, episodes, evidence, findings, recalls, skills
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.evidence import Use
from afterwit.store.records import Consultation, Stage

Used = dict[str, list[str]]
"""Block ids, each with the ids of the rules that were shown."""


def _harvest(core: Core, tx: Tx, agent_id: str, batch: Sequence[StoredEpisode]) -> Counter[str]:
    labels = {episode.id: label(episode.run, episode.feedback) or _verdict(episode) for episode in batch}
    episodes.set_labels(tx, labels)
    loaded = {name for episode in batch for name in episode.run.skills_loaded}
    skill_ids = {skill.name: skill.id for skill in skills.named(tx, agent_id, loaded)} if loaded else {}
    uses = []
    for episode in batch:
        own: Used = {skill_ids[name]: [] for name in episode.run.skills_loaded if name in skill_ids}
        used, found = _blocks_used(tx, episode, own), labels[episode.id]
        uses += [Use(episode.id, block_id, rule_ids, found) for block_id, rule_ids in (used or {}).items()]
        if found and used is not None:
            recalls.set_label(tx, episode.id, found, loaded=list(own))
    evidence.put(tx, agent_id, uses)
    wake_decided(tx, [episode.recall_id for episode in batch if episode.recall_id])
    return Counter(f"{found.source}_labels" for found in labels.values() if found)


def _verdict(episode: StoredEpisode) -> Label | None:
    """A label that was read from the run's text outlasts that text."""
    if episode.label_source in (LabelSource.teacher, LabelSource.scanner) and episode.reward is not None:
        return Label(episode.reward, LabelSource(episode.label_source))
    return None


def _blocks_used(tx: Tx, episode: StoredEpisode, loaded: Used) -> Used | None:
    """None if the run has no recall of its own and loaded nothing."""
    if episode.recall_id:
        if served := recalls.claim(tx, episode.recall_id, episode.scope, episode.id):
            return loaded | {memory_id: [] for memory_id in served.memories} | served.skills
        if recalls.exists(tx, episode.recall_id):
            return None  # An unknown id is harmless, but another run's recall earns nothing twice.
    if loaded:
        recalls.stand_in(tx, episode.scope, episode.id, episode.run.task or "")
    return loaded or None


def _reflect(core: Core, tx: Tx, agent_id: str, batch: Sequence[StoredEpisode]) -> Counter[str]:
    showings = {episode.id: showings_of(tx, episode) for episode in batch}
    counts = file_findings(core, tx, agent_id, [each for shown in showings.values() for each in shown])
    clean = [episode for episode in batch if not showings[episode.id] and episode.reward == 1]
    counts += confirm_topics(core, tx, agent_id, clean)
    return counts + _queue_for_model(tx, agent_id, batch) if core.model else counts


def _queue_for_model(tx: Tx, agent_id: str, batch: Sequence[StoredEpisode]) -> Counter[str]:
    single_user = agents.get(tx, agent_id).settings.single_user
    ids = [
        each.id
        for each in batch
        if is_worth_reading(each.run, each.feedback, each.reward, has_user=single_user or bool(each.user_id))
        # A run that comes back with good feedback has nothing new to read.
        and (each.consultation != Consultation.done or went_wrong(each.run, each.feedback, each.reward))
    ]
    consultations.mark(tx, ids, Consultation.waiting)
    return Counter(runs_for_model=len(ids))


def _reconcile(core: Core, tx: Tx, agent_id: str, batch: Sequence[StoredEpisode]) -> Counter[str]:
    counts = publish_lessons(core, tx, agent_id, findings.of_episodes(tx, [episode.id for episode in batch]))
    agents.ask_for_pack(tx, agent_id)
    return counts


HARVEST = Step("HarvestLabels", Stage.recorded, Stage.harvested, _harvest)
REFLECT = Step("Reflect", Stage.harvested, Stage.reflected, _reflect)
RECONCILE = Step("ReconcileMemories", Stage.reflected, Stage.learned, _reconcile)
