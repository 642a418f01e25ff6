"""Rows whose vectors are missing, or were made by another embedder than the one in use."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, or_, select, union, update

from afterwit.store.database import Tx
from afterwit.store.tables import examples, memories, skills, teacher_artifacts, topics
from afterwit.store.types import Vector


def tenants_with_stale(connection: Connection, model: str) -> list[str]:
    found = (
        select(table.c.tenant_id).where(is_stale(table, model)).limit(1)
        for table in (memories, skills, examples)
    )
    return list(connection.scalars(union(*found)))


def stale_memories(tx: Tx, model: str, limit: int) -> Sequence[Row[*tuple[Any, ...]]]:
    """A teacher's memory comes with the task that it was taught for."""
    taught = select(teacher_artifacts.c.task).where(
        tx.owns(teacher_artifacts),
        teacher_artifacts.c.agent_id == memories.c.agent_id,
        teacher_artifacts.c.memory_id == memories.c.id,
    )
    task = taught.limit(1).scalar_subquery().label("task")
    query = select(memories.c.id, memories.c.agent_id, memories.c.user_id, memories.c.content, task)
    return tx.connection.execute(query.where(tx.owns(memories), is_stale(memories, model)).limit(limit)).all()


def stale_skill_ids(tx: Tx, model: str, limit: int) -> list[str]:
    return list(
        tx.connection.scalars(
            select(skills.c.id).where(tx.owns(skills), is_stale(skills, model)).limit(limit)
        )
    )


def stale_examples(tx: Tx, model: str, limit: int) -> Sequence[Row[*tuple[Any, ...]]]:
    query = select(
        examples.c.topic_id, examples.c.episode_id, examples.c.gist, examples.c.lessons, topics.c.agent_id
    )
    query = query.join_from(examples, topics).where(tx.owns(examples), is_stale(examples, model))
    return tx.connection.execute(query.limit(limit)).all()


def set_example(
    tx: Tx, topic_id: str, episode_id: str, model: str, task: Vector | None, lessons: Vector | None
) -> None:
    where = (tx.owns(examples), examples.c.topic_id == topic_id, examples.c.episode_id == episode_id)
    values = {"embedding_model": model, "task_embedding": task, "lessons_embedding": lessons}
    tx.connection.execute(update(examples).where(*where).values(values))


def is_stale(table: Table, model: str | ColumnElement[str]) -> ColumnElement[bool]:
    # Two ranges rather than <>, so that the index finds the few stale rows among the many current ones.
    made_by = table.c.embedding_model
    return or_(made_by < model, made_by > model, made_by.is_(None))
