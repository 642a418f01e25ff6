from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import bindparam, func, select, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.learning.topics import MAX_EXAMPLES, Example
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.scopes import Searchable, is_comparable
from afterwit.store.tables import EVERYONE, examples, topics
from afterwit.store.types import Vector


@dataclass(frozen=True, slots=True)
class Topic:
    id: str
    tool: str | None
    skill_id: str | None


class Meaning(NamedTuple):
    """An example's vectors."""

    task: Vector | None
    lessons: Vector | None


_COLUMNS = (topics.c.id, topics.c.tool, topics.c.skill_id)


def add(tx: Tx, agent_id: str, tool: str | None, skill_id: str | None) -> str:
    topic_id = new_id("top")
    row = {
        "id": topic_id,
        "tenant_id": tx.tenant_id,
        "agent_id": agent_id,
        "tool": tool,
        "skill_id": skill_id,
    }
    tx.connection.execute(insert(topics), row | {"terms": "", "revision": 0})
    return topic_id


def change(tx: Tx, topic_id: str, **values: object) -> None:
    tx.connection.execute(update(topics).where(tx.owns(topics), topics.c.id == topic_id).values(values))


def get(tx: Tx, topic_id: str) -> Topic:
    return Topic(
        *tx.connection.execute(select(*_COLUMNS).where(tx.owns(topics), topics.c.id == topic_id)).one()
    )


def about(tx: Tx, agent_id: str, tool: str | None, skill_id: str | None) -> str | None:
    subject = topics.c.tool == tool if tool else topics.c.skill_id == skill_id
    return tx.connection.scalars(select(topics.c.id).where(tx.owns(topics, agent_id), subject)).first()


def similarities(tx: Tx, agent_id: str, to: Searchable, *, also: Collection[str]) -> dict[str, float]:
    """Cosine similarity to the nearest topics that are not about a tool, and to those named."""
    distance = topics.c.embedding.cosine_distance(to.embedding)
    comparable = select(topics.c.id, 1 - distance).where(tx.owns(topics, agent_id), is_comparable(topics, to))
    nearest = comparable.where(topics.c.tool.is_(None)).order_by(distance).limit(3)
    rows = tx.connection.execute(nearest.union(comparable.where(topics.c.id.in_(also))))
    return dict.fromkeys(also, 0.0) | {topic_id: similarity for topic_id, similarity in rows}  # noqa: C416


def put_example(
    tx: Tx, topic_id: str, episode_id: str, example: Example, meaning: Meaning, model: str
) -> None:
    values = {
        "embedding_model": model,
        "gist": example.gist,
        "lessons": example.lessons,
        "task_embedding": meaning.task,
        "lessons_embedding": meaning.lessons,
    }
    statement = insert(examples).values(
        topic_id=topic_id,
        episode_id=episode_id,
        tenant_id=tx.tenant_id,
        user_id=example.user_id or EVERYONE,
        **values,
    )
    replacement = {name: statement.excluded[name] for name in values}
    tx.connection.execute(statement.on_conflict_do_update(constraint=examples.primary_key, set_=replacement))


def newest_examples(tx: Tx, topic_id: str, model: str | None = None) -> list[tuple[Example, Meaning]]:
    """With their vectors, where `model` made them."""
    query = select(examples).where(tx.owns(examples), examples.c.topic_id == topic_id)
    rows = tx.connection.execute(query.order_by(examples.c.episode_id.desc()).limit(MAX_EXAMPLES)).all()
    return [
        (
            Example(row.gist, row.lessons, row.user_id or None),
            Meaning(row.task_embedding, row.lessons_embedding)
            if row.embedding_model == model
            else Meaning(None, None),
        )
        for row in reversed(rows)
    ]


def gists(tx: Tx, episode_ids: Collection[str]) -> dict[str, dict[str, str]]:
    """Of the runs that are examples of a topic: by topic, then by run."""
    query = select(examples.c.topic_id, examples.c.episode_id, examples.c.gist).where(
        tx.owns(examples), examples.c.episode_id.in_(episode_ids)
    )
    found: dict[str, dict[str, str]] = {}
    for topic_id, episode_id, gist in tx.connection.execute(query):
        found.setdefault(topic_id, {})[episode_id] = gist
    return found


def put_gists(tx: Tx, topic_id: str, by_episode: Mapping[str, str]) -> None:
    statement = update(examples).where(
        tx.owns(examples), examples.c.topic_id == topic_id, examples.c.episode_id == bindparam("run")
    )
    tx.connection.execute(statement, [{"run": run, "gist": gist} for run, gist in by_episode.items()])


def has_room(tx: Tx, topic_id: str) -> bool:
    kept = select(1).where(tx.owns(examples), examples.c.topic_id == topic_id).limit(MAX_EXAMPLES).subquery()
    return tx.connection.execute(select(func.count()).select_from(kept)).scalar_one() < MAX_EXAMPLES


def changed_since(tx: Tx, agent_id: str, revision: int) -> Iterator[tuple[Topic, Searchable]]:
    query = select(*_COLUMNS, topics.c.terms, topics.c.embedding, topics.c.embedding_model).where(
        tx.owns(topics, agent_id), topics.c.revision > revision
    )
    for row in tx.connection.execute(query.order_by(topics.c.id)):
        yield Topic(*row[:-3]), Searchable(*row[-3:])
