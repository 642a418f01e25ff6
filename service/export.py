"""An agent's runs with their rewards and what they were served, for training or analysis elsewhere."""

from collections.abc import Iterator, Mapping, Sequence

from afterwit.learning.labels import label
from afterwit.models import LabelSource
from afterwit.models.insights import ExportedRun, ServedSkill
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.store import audit, canaries, episodes, exposures, recalls, skills
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.recalls import LoggedRecall
from afterwit.store.records import Stage

_PAGE = 100


def export_runs(core: Core, caller: Caller, agent_id: str, *, limit: int, after: str | None) -> Iterator[str]:
    """Pages of JSON lines, oldest first. It is checked and audited before the first page is asked for."""
    with core.database.autocommit(caller.tenant_id) as tx:
        last = episodes.get(tx, after) if after else None
        if after and (last is None or last.agent_id != agent_id):
            raise NotFoundError("`after` names no episode of this agent.")
        audit.note(tx, caller.actor, "agent.exported", agent_id, limit=limit, after=after)
    return _pages(core, caller.tenant_id, agent_id, limit, last)


def _pages(core: Core, tenant_id: str, agent_id: str, left: int, last: StoredEpisode | None) -> Iterator[str]:
    while left:
        # A slow reader holds no connection between pages.
        with core.database.autocommit(tenant_id) as tx:
            page = episodes.following(tx, agent_id, last, min(left, _PAGE))
            if not page:
                return
            runs = _exported(tx, agent_id, page)
        yield "".join(f"{run.model_dump_json()}\n" for run in runs)
        left, last = left - len(page), page[-1]


def _exported(tx: Tx, agent_id: str, page: Sequence[StoredEpisode]) -> list[ExportedRun]:
    logged = recalls.with_ids(tx, agent_id, [each.recall_id for each in page if each.recall_id])
    drawn = exposures.canaries_of(tx, logged)
    arms = {
        (recall_id, canary.skill_id): (arm, canary.id)
        for canary in canaries.with_ids(tx, drawn)
        for recall_id, arm in drawn[canary.id].items()
    }
    names = {name for each in page for name in each.run.skills_loaded}
    skill_ids = {skill.name: skill.id for skill in skills.named(tx, agent_id, names)} if names else {}
    return [_run(each, _own_recall(each, logged), arms, skill_ids) for each in page]


def _own_recall(episode: StoredEpisode, logged: Mapping[str, LoggedRecall]) -> LoggedRecall | None:
    recall = logged.get(episode.recall_id or "")
    is_own = recall and recall.user_id == episode.scope.user_id and recall.episode_id in (None, episode.id)
    return recall if is_own else None


def _run(
    episode: StoredEpisode,
    recall: LoggedRecall | None,
    arms: Mapping[tuple[str, str], tuple[str, str]],
    skill_ids: Mapping[str, str],
) -> ExportedRun:
    run, reward, source = episode.run, episode.reward, episode.label_source
    if episode.stage == Stage.recorded and (fresh := label(run, episode.feedback)):
        reward, source = fresh.reward, fresh.source
    loaded = [skill_ids[name] for name in run.skills_loaded if name in skill_ids]
    served = []
    for skill_id in dict.fromkeys([*(recall.served.skills if recall else ()), *loaded]):
        arm, exp = arms.get((recall.id if recall else "", skill_id), (None, None))
        version = recall.versions.get(skill_id) if recall else None
        served.append(
            ServedSkill(skill_id=skill_id, version=version, arm=arm, exp=exp, loaded=skill_id in loaded)
        )
    is_stated = source in (LabelSource.human, LabelSource.self)
    return ExportedRun(
        **dict(run),
        episode_id=episode.id,
        user_id=episode.user_id,
        session_id=episode.session_id,
        idempotency_key=episode.idempotency_key,
        feedback=episode.feedback,
        reward=reward,
        reward_strength="weak" if reward is None else "strong" if is_stated else "judged",
        served=served,
        holdout=bool(recall and recall.is_held_out),
        occurred_at=episode.occurred_at,
        created_at=episode.created_at,
    )
