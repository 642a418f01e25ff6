"""Recall before a run; record and give feedback after it."""

from typing import Annotated

from fastapi import APIRouter

from afterwit.api.dependencies import ConfinedLearner, GatewayDep, WithinBatchLimit
from afterwit.models import (
    AskIn,
    AskOut,
    Episode,
    EpisodeIds,
    EpisodeIn,
    EpisodeOut,
    FeedbackIn,
    Lane,
    LatestEpisode,
    RecallRequest,
    RecallResponse,
)
from afterwit.models.fields import AgentId, CallerId, ObjectId
from afterwit.service import episodes

router = APIRouter(prefix="/v1", tags=["loop"])


@router.post("/recall")
async def recall(request: RecallRequest, caller: ConfinedLearner, gateway: GatewayDep) -> RecallResponse:
    """Get the skills and memories that fit a task, and `instructions` ready for a prompt."""
    return await gateway.recall(caller, request)


@router.post("/episodes")
async def record(episode: EpisodeIn, caller: ConfinedLearner, gateway: GatewayDep) -> EpisodeOut:
    """Record a finished run. It is durable once this answers."""
    return (await gateway.record(caller, [episode]))[0]


@router.post("/episodes:batch")
async def record_batch(
    batch: Annotated[list[EpisodeIn], WithinBatchLimit],
    caller: ConfinedLearner,
    gateway: GatewayDep,
    lane: Lane = Lane.live,
) -> EpisodeIds:
    """Record up to 1,000 runs, all or none. Send history with `lane=backfill`, so that live runs go first."""
    results = await gateway.record(caller, batch, lane)
    return EpisodeIds(
        episode_ids=[result.episode_id for result in results],
        created=sum(result.reflection_scheduled for result in results),
    )


@router.get("/episodes/latest")
async def latest_episode(
    session_id: CallerId, caller: ConfinedLearner, gateway: GatewayDep, agent_id: AgentId = "default"
) -> LatestEpisode:
    """Find the last run of a conversation."""
    latest = await gateway.run(episodes.latest_episode, caller, caller.binding.agent(agent_id), session_id)
    await gateway.require_episode(caller, latest.episode_id)
    return latest


@router.get("/episodes/{episode_id}")
async def read_episode(episode_id: ObjectId, caller: ConfinedLearner, gateway: GatewayDep) -> Episode:
    """Read a run as it was stored, with its learning state."""
    await gateway.require_episode(caller, episode_id)
    return await gateway.run(episodes.read_episode, caller, episode_id)


@router.post("/feedback", status_code=204)
async def feedback(request: FeedbackIn, caller: ConfinedLearner, gateway: GatewayDep) -> None:
    """Score a run, replacing any earlier score. A correction can be recalled once this answers."""
    await gateway.feedback(caller, request)


@router.post("/ask")
async def ask(request: AskIn, caller: ConfinedLearner, gateway: GatewayDep) -> AskOut:
    """Answer a question from what was learned, citing the evidence. It needs a language model."""
    return await gateway.ask(caller, request)
