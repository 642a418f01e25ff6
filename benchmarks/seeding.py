"""Writes memories straight into Postgres, since embedding a million would take an hour.

Each is a different pair of LoCoMo turns: their texts and terms joined, and the normalized sum of their vectors.
Every turn therefore recurs in many memories, and a large scope holds more near ties than real data would.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

import psycopg
from pgvector.psycopg import register_vector

from afterwit.retrieval.embedder import Embedder, searchable
from afterwit.runtime.first_key import LOCAL_TENANT
from afterwit.store.memories import DEFAULT_CONFIDENCE
from benchmarks.datasets import locomo
from benchmarks.workload import AGENT

# Memories come in conversations of 20, a second apart, with a conversation every hour up to now.
_ADD_MEMORIES = """
INSERT INTO memories (id, tenant_id, agent_id, user_id, kind, content, content_key, confidence, valid_from,
                      terms, embedding, embedding_model, revision)
SELECT 'mem_' || lpad(to_hex(n), 32, '0'), %(tenant)s, %(agent)s, %(prefix)s || (n - %(first)s) / %(each)s, 'fact',
       a.content || ' ' || b.content, md5(n::text), %(confidence)s,
       now() - make_interval(hours => (%(last)s - n) / 20, secs => (%(last)s - n) %% 20),
       concat_ws(' ', a.terms, b.terms), l2_normalize(a.embedding + b.embedding), a.model, 1
FROM generate_series(%(first)s::int, %(last)s::int) AS n
JOIN turns a ON a.number = n %% %(turns)s
JOIN turns b ON b.number = (n + 1 + n / %(turns)s) %% %(turns)s
"""
_ADD_SCOPES = """
INSERT INTO scopes (tenant_id, agent_id, user_id, version)
SELECT %(tenant)s, %(agent)s, %(prefix)s || n, 1 FROM generate_series(0, %(users)s::int - 1) AS n
"""


class Seeder:
    def __init__(self, embedder: Embedder, turns: int) -> None:
        texts = sorted({turn.text for conversation in locomo() for turn in conversation.turns})
        texts = Random(1).sample(texts, min(turns, len(texts)))
        self._turns = list(zip(texts, searchable(embedder, texts), strict=True))
        self._pairs_used = 0

    def add_users(self, database_url: str, prefix: str, users: int, memories_each: int) -> list[str]:
        first, turns = self._pairs_used, len(self._turns)
        self._pairs_used += users * memories_each
        if self._pairs_used > turns * (turns - 1) // 2:
            raise ValueError(f"{turns} turns make fewer than {self._pairs_used} different pairs.")
        values = {
            "tenant": LOCAL_TENANT,
            "agent": AGENT,
            "prefix": prefix,
            "users": users,
            "each": memories_each,
            "first": first,
            "last": self._pairs_used - 1,
            "turns": turns,
            "confidence": DEFAULT_CONFIDENCE,
        }
        with self._with_turns(database_url) as database:
            database.execute(_ADD_MEMORIES, values)
            database.execute(_ADD_SCOPES, values)
            # Postgres would otherwise do these while recalls are being timed.
            database.execute("VACUUM ANALYZE memories, scopes")
            database.execute("CHECKPOINT")
        return [f"{prefix}{number}" for number in range(users)]

    @contextmanager
    def _with_turns(self, database_url: str) -> Iterator[psycopg.Connection]:
        with psycopg.connect(database_url.replace("+psycopg", "", 1), autocommit=True) as database:
            register_vector(database)
            database.execute(
                "SET work_mem = '64MB'"
            )  # Joins then keep the rows in the order of their making.
            database.execute(
                "CREATE TEMP TABLE turns (number int, content text, terms text, embedding vector, model text)"
            )
            with database.cursor().copy("COPY turns FROM STDIN") as copy:
                for number, (text, row) in enumerate(self._turns):
                    copy.write_row((number, text, row.terms, row.embedding, row.embedding_model))
            database.execute("ANALYZE turns")
            yield database
