"""What one shelf's rows score for a query, part by part. The same sums serve whichever way the rows were found."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from afterwit.retrieval.query import Query
from afterwit.retrieval.shelf import Item, Shelf
from afterwit.retrieval.timeline import REACH, Slots, Timeline
from afterwit.store.types import Vector

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.5

# Fitted by likelihood on long conversations, beside a weight of 1 for meaning.
_NEARBY_WORDS = 0.85
_ANSWER = 0.35
_CONVERSATION = 0.7
_DETAIL = 0.3
_SUBJECT = 0.45
_DATE = 0.8
_TELLS_TIME = 0.4
_ORDINARY_LENGTH = 16
_WITH_CONTEXT_SCALE = np.float32(0.5)
"""Brings a score with context back to about the range of one without."""

EXACT_SCAN_ROWS = 10_000
"""A larger shelf is first narrowed by the signs of its vectors, which are a thirty-second of their size."""
_BY_SIGNS = 4000
_BY_WORDS = 1000
_SEEDS = 400


@dataclass(frozen=True)
class Vocabulary:
    """The query's terms, weighed over all the shelves that are searched together."""

    terms: list[str]
    weights: Vector
    """For each view, each term's share of that view's rarity."""
    mean_length: float


@dataclass(frozen=True)
class Signals:
    slots: Slots
    relevance: Vector
    """What a row has in common with the query by itself. Context reorders rows, but makes none relevant."""
    parts: Mapping[str, Vector]


def signals(query: Query, vocabulary: Vocabulary, shelf: Shelf[Item]) -> Signals:
    slots = _candidates(query, vocabulary, shelf)
    meaning, by_term = shelf.similarities(query.vectors, slots), _term_scores(vocabulary, shelf, slots)
    # Where meaning cannot be compared, words have to count in full.
    is_comparable = shelf.have_vectors(slots) & (query.vectors is not None)
    words = np.where(is_comparable, np.float32(query.words_weight), np.float32(1)) * (
        vocabulary.weights @ by_term
    ).max(axis=0)
    relevance, parts = meaning + words, {"meaning": meaning, "words": words}
    if shelf.timeline is None:
        return Signals(slots, relevance, parts)
    parts["context"] = _context(vocabulary, shelf, shelf.timeline, slots, by_term, np.maximum(relevance, 0))
    parts |= _circumstances(query, vocabulary, shelf.timeline, slots)
    return Signals(slots, relevance, {name: _WITH_CONTEXT_SCALE * part for name, part in parts.items()})


def _term_scores(vocabulary: Vocabulary, shelf: Shelf[Item], slots: Slots) -> Vector:
    """BM25's saturation: a row for each term, a column for each slot; 1 for one occurrence in a row of mean length."""
    columns = np.full(len(shelf), len(slots))
    columns[slots] = np.arange(len(slots))
    rows, holders, counts = shelf.occurrences(vocabulary.terms)
    damping = _SATURATION * (
        1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT / vocabulary.mean_length * shelf.lengths(holders)
    )
    scores = np.zeros((len(vocabulary.terms), len(slots) + 1), np.float32)
    scores[rows, columns[holders]] = counts * (_SATURATION + 1) / (counts + damping)
    return scores[:, :-1]


def _context(
    vocabulary: Vocabulary, shelf: Shelf[Item], timeline: Timeline, slots: Slots, by_term: Vector, own: Vector
) -> Vector:
    """What each memory gains from its neighbours' words, the question before it, its conversation and its length."""
    ranks, conversations = timeline.places(slots)
    nearby, answered = by_term.copy(), np.zeros_like(own)
    for step in range(1, min(REACH + 1, len(slots))):
        linked = (ranks[step:] - ranks[:-step] <= REACH) & (conversations[step:] == conversations[:-step])
        np.maximum(nearby[:, step:], by_term[:, :-step] * linked, out=nearby[:, step:])
        np.maximum(nearby[:, :-step], by_term[:, step:] * linked, out=nearby[:, :-step])
        if step == 1:
            answered[1:] = own[:-1] * timeline.asks(slots[:-1]) * (linked & (np.diff(ranks) == 1))
    starts = np.flatnonzero(np.diff(conversations, prepend=-1))
    best_of_conversation = np.repeat(np.maximum.reduceat(own, starts), np.diff(starts, append=len(own)))
    detail = own * np.log((np.minimum(shelf.lengths(slots), 4 * _ORDINARY_LENGTH) + 1) / _ORDINARY_LENGTH)
    context: Vector = _NEARBY_WORDS * (vocabulary.weights @ nearby).max(axis=0) + _ANSWER * answered
    return context + _CONVERSATION * best_of_conversation + _DETAIL * detail


def _circumstances(
    query: Query, vocabulary: Vocabulary, timeline: Timeline, slots: Slots
) -> dict[str, Vector]:
    time = np.float32(_TELLS_TIME * query.asks_when) * timeline.tells_time(slots)
    if query.periods:
        time += np.float32(_DATE) * timeline.is_within(slots, query.periods)
    return {"subject": np.float32(_SUBJECT) * timeline.is_about(slots, vocabulary.terms), "time": time}


def _candidates(query: Query, vocabulary: Vocabulary, shelf: Shelf[Item]) -> Slots:
    """All of a small shelf. Of a large one, the most promising rows and their neighbours in time."""
    timeline = shelf.timeline
    if timeline is None:
        return np.arange(len(shelf))
    if len(shelf) <= EXACT_SCAN_ROWS:
        return timeline.everything()
    rows, holders, _ = shelf.occurrences(vocabulary.terms)
    rarity = np.bincount(holders, vocabulary.weights.max(axis=0)[rows], len(shelf)).astype(np.float32)
    found = [_best(rarity, _BY_WORDS), timeline.during(query.periods)[-_BY_WORDS:]]
    found += [
        shelf.roughly_nearest(vector, _BY_SIGNS)
        for vector in (() if query.vectors is None else query.vectors)
    ]
    slots = np.unique(np.concatenate(found))
    promise = (
        shelf.similarities(query.vectors, slots) + (query.words_weight + _NEARBY_WORDS / 2) * rarity[slots]
    )
    promise += sum(_circumstances(query, vocabulary, timeline, slots).values())
    return (
        timeline.around(slots[np.argsort(-promise, kind="stable")[:_SEEDS]])
        if len(slots)
        else timeline.everything()[-1:]
    )


def _best(scores: Vector, count: int) -> Slots:
    positive = np.flatnonzero(scores > 0.5 * scores.max())
    return positive if len(positive) <= count else positive[np.argpartition(-scores[positive], count)[:count]]
