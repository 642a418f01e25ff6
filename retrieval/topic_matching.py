"""Which kinds of task a query is of."""

from collections.abc import Sequence
from itertools import islice

from afterwit.retrieval.query import Query
from afterwit.retrieval.scope_index import ScopeIndex
from afterwit.retrieval.scorer import Match, Scores
from afterwit.store.topics import Topic

_FLOOR = 0.22
# Kinds of task exclude each other, so a topic is served only if it is nearly the best match or the best one's twin.
_MARGIN = 0.06
_TWINS = 0.8
_MOST = 8


def matching_topics(query: Query, indexes: Sequence[ScopeIndex]) -> list[Match[Topic]]:
    """Best first. Only topics with something for this caller compete: another user's must not crowd them out."""
    agent = next((index for index in indexes if len(index.topics)), None)
    if agent is None:
        return []
    shelf, own = agent.topics, {topic_id for index in indexes for topic_id in index.lessons}
    if not (agent.has_skill_topics or own):
        return []
    relevant = Scores(query.for_topics(), [shelf]).best_first(_FLOOR)
    matches = list(
        islice((match for match in relevant if match.item.skill_id or match.item.id in own), _MOST)
    )

    def is_twin_of_best(topic: Topic) -> bool:
        first, second = (shelf.vector(shelf.slots[each.id]) for each in (topic, matches[0].item))
        return first is not None and second is not None and float(first @ second) >= _TWINS

    return [
        match for match in matches if match.score >= matches[0].score - _MARGIN or is_twin_of_best(match.item)
    ]
