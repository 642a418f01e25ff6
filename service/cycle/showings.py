"""What an episode shows, by itself and as a reply to the one before it in its session."""

from dataclasses import replace

from afterwit.learning.findings import findings_in, opening_corrections
from afterwit.service.cycle.filing import Showing
from afterwit.store import timeline
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode

_MAX_CORRECTIONS_IN_A_ROW = 5


def showings_of(tx: Tx, episode: StoredEpisode) -> list[Showing]:
    """Only those that have findings."""
    shown = [(episode, findings_in(episode.run, episode.feedback, episode.user_id))]
    previous = timeline.previous_episode(tx, episode)
    if previous and (corrections := opening_corrections(episode.run, previous.run, episode.user_id)):
        # The episode is their source, but they are filed under the task that they correct.
        shown.append((replace(episode, run=_task_setter(tx, previous).run), corrections))
    return [Showing(source, findings, episode.occurred_at) for source, findings in shown if findings]


def _task_setter(tx: Tx, episode: StoredEpisode) -> StoredEpisode:
    """The episode or, if it too opens with a correction, the one that set the task."""
    for _ in range(_MAX_CORRECTIONS_IN_A_ROW):
        previous = timeline.previous_episode(tx, episode)
        if not previous or not opening_corrections(episode.run, previous.run, episode.user_id):
            break
        episode = previous
    return episode
