"""Learns which skills a task needs, by policy gradient on labelled recalls.

The policy is a softmax over skills of `score + correction`, where the score is what words and meaning already
give and the correction is linear in the query's features. A success raises the total probability of the skills
that could have earned it; a failure lowers that of the skills shown. A skill with no labels has no correction, so
it is found exactly as before.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from afterwit.models import LabelEvent, LabelSource

Matrix = NDArray[np.float32]

TERM_BUCKETS = 1024
FINGERPRINT = f"softmax-linear/embedding+{TERM_BUCKETS}-hashed-terms"
_MAX_SKILLS = 500
_SHARPNESS = 8.3
_NO_SKILL_SCORE = 0.2
_TERMS_WEIGHT = 0.5
_SHRINKAGE = 0.05
_WRONG_LABELS = 0.05
"""The share of labels assumed to be wrong, which bounds what any one of them can do."""
_OPERATOR_WEIGHT = 3.0
_LABELS_TO_CENTRE = 100
"""What many queries share tells no skill from another. What a few share is their subject, and must be kept."""
_STEPS = 20


@dataclass(frozen=True)
class Router:
    skill_ids: tuple[str, ...]
    centre: Matrix
    weights: Matrix
    """A row for each dimension of the embedding and each bucket of terms; a column for each skill."""
    taught: tuple[str, ...] = ()
    """The ids of the operators' labels that it was trained on. It is void once one is withdrawn."""

    def corrections(self, vector: Matrix, terms: Sequence[str]) -> Matrix:
        buckets, weight = _hashed(terms)
        size = len(self.centre)
        by_terms = weight * self.weights[size:][buckets].sum(axis=0)
        corrections: Matrix = (vector - self.centre) @ self.weights[:size] + by_terms
        return corrections


@dataclass(frozen=True)
class LabelledRecalls:
    """Each with the score that every skill has for its query."""

    events: Sequence[LabelEvent]
    vectors: Matrix
    terms: Sequence[Sequence[str]]
    skill_ids: Sequence[str]
    scores: Matrix


def credited(event: LabelEvent) -> list[str]:
    """The skills that a run's label is about. One that it chose to load outranks those it was merely given."""
    if event.reward >= 0.5:
        return event.loaded or event.skills
    if is_objection(event):
        return [*event.skills, *event.loaded]
    # A run that failed by itself could have loaded any skill that was listed, and found none to help.
    return [*event.skills, *event.listed, *event.loaded]


def is_objection(event: LabelEvent) -> bool:
    """A person found fault with what the agent did, which only what it read can have caused."""
    return event.reward < 0.5 and event.source in (LabelSource.human, LabelSource.scanner)


def train(recalls: LabelledRecalls) -> Router:
    from scipy import optimize, sparse, special

    about = _about(recalls)
    labelled = np.flatnonzero(about.any(axis=0))
    own = np.sort(labelled[np.argsort(-about[:, labelled].sum(axis=0), kind="stable")[:_MAX_SKILLS]])
    logits = _SHARPNESS * recalls.scores
    # Every other skill, and serving none, share one last column that has no weights.
    rest = np.logaddexp.reduce(np.delete(_with_no_skill(logits), own, axis=1), axis=1)
    prior, about = np.column_stack((logits[:, own], rest)), np.pad(about[:, own], ((0, 0), (0, 1)))
    centre = recalls.vectors.sum(axis=0) / (len(recalls.vectors) + _LABELS_TO_CENTRE)
    dense, hashed = recalls.vectors - centre, [_hashed(terms) for terms in recalls.terms]
    starts = np.cumsum([0, *(len(buckets) for buckets, _ in hashed)])
    values = np.repeat(np.array([weight for _, weight in hashed], np.float32), np.diff(starts))
    words = sparse.csr_array(
        (values, [b for buckets, _ in hashed for b in buckets], starts), (len(hashed), TERM_BUCKETS)
    )
    rewards, importance = _rewards(recalls)

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = flat.astype(np.float32).reshape(-1, len(own))
        current = prior.copy()
        current[:, :-1] += dense @ weights[: len(centre)] + words @ weights[len(centre) :]
        policy = special.softmax(current, axis=1)
        chance = _chance(policy, about)
        slope = importance * (1 - 2 * _WRONG_LABELS) * (rewards / chance - (1 - rewards) / (1 - chance))
        pull = (slope[:, None] * policy * (about - (policy * about).sum(axis=1, keepdims=True)))[:, :-1]
        gradient = _SHRINKAGE * weights - np.vstack((dense.T @ pull, words.T @ pull))
        loss = _SHRINKAGE / 2 * float(flat @ flat) - float(importance @ _log_likelihoods(chance, rewards))
        return loss, gradient.ravel().astype(np.float64)

    start = np.zeros((len(centre) + TERM_BUCKETS) * len(own))
    options = {"maxiter": _STEPS, "maxcor": 5}
    fitted = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    weights = fitted.reshape(-1, len(own)) / _SHARPNESS
    skill_ids = tuple(recalls.skill_ids[column] for column in own)
    taught = tuple(event.id for event in recalls.events if event.from_operator)
    return Router(skill_ids, _as_stored(centre), _as_stored(weights), taught)


def quality(router: Router | None, pruned: set[str], recalls: LabelledRecalls) -> float:
    """The mean log-likelihood of these labels. Higher is better, and it is far steadier than a hit rate."""
    from scipy import special

    scores, columns = recalls.scores.copy(), {skill_id: at for at, skill_id in enumerate(recalls.skill_ids)}
    if router:
        known = [at for at, skill_id in enumerate(router.skill_ids) if skill_id in columns]
        targets = [columns[router.skill_ids[at]] for at in known]
        for row, (vector, terms) in enumerate(zip(recalls.vectors, recalls.terms, strict=True)):
            scores[row, targets] += router.corrections(vector, terms)[known]
    scores[:, [columns[skill_id] for skill_id in pruned & columns.keys()]] = -np.inf
    policy = special.softmax(_with_no_skill(_SHARPNESS * scores), axis=1)
    chance = _chance(policy[:, :-1], _about(recalls))
    return float(_log_likelihoods(chance, _rewards(recalls)[0]).mean())


def _hashed(terms: Sequence[str]) -> tuple[list[int], float]:
    """Buckets rather than words, so that a pack holds none of its users' text."""
    buckets = sorted({zlib.crc32(term.encode()) % TERM_BUCKETS for term in terms})
    return buckets, _TERMS_WEIGHT / max(1, len(buckets)) ** 0.5


def _about(recalls: LabelledRecalls) -> Matrix:
    """A row for each recall, with a 1 for each skill that its label is about."""
    columns = {skill_id: at for at, skill_id in enumerate(recalls.skill_ids)}
    about = np.zeros_like(recalls.scores)
    for row, event in enumerate(recalls.events):
        about[row, [columns[skill_id] for skill_id in credited(event) if skill_id in columns]] = 1
    return about


def _rewards(recalls: LabelledRecalls) -> tuple[Matrix, Matrix]:
    importance = [_OPERATOR_WEIGHT if event.from_operator else 1.0 for event in recalls.events]
    return np.array([event.reward for event in recalls.events], np.float32), np.array(importance, np.float32)


def _with_no_skill(logits: Matrix) -> Matrix:
    return np.pad(logits, ((0, 0), (0, 1)), constant_values=_SHARPNESS * _NO_SKILL_SCORE)


def _chance(policy: Matrix, about: Matrix) -> Matrix:
    """The chance of a success on each recall, allowing for wrong labels."""
    chance: Matrix = _WRONG_LABELS + (1 - 2 * _WRONG_LABELS) * (policy * about).sum(axis=1)
    return chance


def _log_likelihoods(chance: Matrix, rewards: Matrix) -> Matrix:
    return (rewards * np.log(chance) + (1 - rewards) * np.log(1 - chance)).astype(np.float32)


def _as_stored(values: NDArray[np.floating]) -> Matrix:
    """Rounded now, so that the router which is evaluated is the one which is served."""
    return values.astype(np.float16).astype(np.float32)
