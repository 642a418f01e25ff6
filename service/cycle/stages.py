"""Moves a slice of episodes from one stage to the next, a few in each transaction."""

import logging
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from afterwit.models import Lane
from afterwit.retrieval.embedder import EmbedderUnavailableError
from afterwit.service.core import Core
from afterwit.store import agents, episodes
from afterwit.store.database import DatabaseUnavailableError, Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.records import Stage

logger = logging.getLogger(__name__)

_BATCH = 25


@dataclass(frozen=True)
class Slice:
    """The oldest episodes of one lane. A step looks them up itself, so that history holds no list of them."""

    tenant_id: str
    agent_id: str
    lane: Lane
    size: int


@dataclass(frozen=True)
class Step:
    name: str
    takes: Stage
    leaves: Stage
    work: Callable[[Core, Tx, str, Sequence[StoredEpisode]], Counter[str]]
    """Given an agent's locked episodes, writes its results and counts them."""


def advance(core: Core, step: Step, slice_: Slice) -> Iterator[Counter[str]]:
    """Yields each batch's counts. An episode that the step cannot handle is set aside, and holds up no other."""
    with core.database.autocommit(slice_.tenant_id) as tx:
        ids = episodes.oldest_ids(tx, slice_.agent_id, slice_.lane, step.takes, slice_.size)
    batches = [ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH)]
    while batches:
        batch = batches.pop(0)
        try:
            counts = _commit(core, step, slice_, batch)
        except (DatabaseUnavailableError, EmbedderUnavailableError):
            raise
        except Exception as error:
            if len(batch) > 1:
                batches[:0] = [[episode_id] for episode_id in batch]
                continue
            counts = _set_aside(core, slice_, batch[0], f"{step.name} failed with {type(error).__name__}")
            # The message may quote the run, so the log gets only where it happened.
            logger.error("Set %s aside:\n%s", batch[0], "".join(traceback.format_tb(error.__traceback__)))
        yield counts


def _commit(core: Core, step: Step, slice_: Slice, ids: Sequence[str]) -> Counter[str]:
    with core.database.transaction(slice_.tenant_id) as tx:
        claimed = episodes.claim(tx, ids, step.takes)
        if not claimed:
            return Counter()
        counts = step.work(core, tx, slice_.agent_id, claimed)
        episodes.move(tx, [episode.id for episode in claimed], step.leaves)
    return Counter(runs=len(claimed)) + counts


def _set_aside(core: Core, slice_: Slice, episode_id: str, reason: str) -> Counter[str]:
    with core.database.transaction(slice_.tenant_id) as tx:
        episodes.move(tx, [episode_id], Stage.set_aside, reason=reason)
        agents.note_failure(tx, slice_.agent_id, f"{episode_id} was set aside: {reason}")
    return Counter(set_aside=1)
