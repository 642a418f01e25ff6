"""Blocks and labels as plain values, and an embedder that needs no model."""

from datetime import UTC, datetime, timedelta

import numpy as np

from afterwit.learning.digests import digest
from afterwit.learning.packs.graph import sentences
from afterwit.learning.packs.structure import Structure, restructure
from afterwit.learning.words import terms
from afterwit.models import BlockRecord, LabelEvent, OpCounts
from afterwit.retrieval.embedder import WordsOnlyEmbedder

EMBEDDER = WordsOnlyEmbedder()
START = datetime(2026, 1, 1, tzinfo=UTC)
ONE_OF_EACH = OpCounts(split=1, merge=1, prune=1, connect=1)


def block(block_id, text, kind="memory", **fields):
    return BlockRecord(
        id=block_id,
        kind=kind,
        heading=text,
        terms=" ".join(terms(text)),
        units=sentences(text),
        digest=digest(text),
        changed_at=START,
        **fields,
    )


def label(number, query="", reward=1, *, day=0, **fields):
    fields = {"skills": [], "source": "self", "witness": f"user-{number}"} | fields
    at = START + timedelta(days=day, seconds=number)
    return LabelEvent(id=f"rec_{number:05}", at=at, query=query, reward=reward, **fields)


def vectors_of(blocks):
    return np.array([EMBEDDER.embed([each.heading])[0] for each in blocks], np.float32)


def cycle(blocks, events=(), parent=None, grants=ONE_OF_EACH, vetoed=()):
    return restructure(
        parent or Structure(),
        blocks,
        vectors_of(blocks),
        events,
        grants=grants,
        vetoed=vetoed,
        embed=EMBEDDER.embed,
        is_harmless=lambda _: True,
    )
