"""Stores a stream of entries, one request's worth in memory at a time. Runs go to the backfill lane."""

from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from pydantic_core import to_json

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient, path_segment, read_reply
from afterwit.models import Episode, EpisodeIds, FeedbackIn, Lane, MemoryIds
from afterwit.models.fields import MAX_BATCH
from afterwit.runtime.importing.entries import BadLine, Entry, Item, Memory, Remark, Run, Span

MAX_REQUEST_BYTES = 4_000_000

# The server embeds memories before it answers.
_BATCH_SIZES = {Run: MAX_BATCH, Span: MAX_BATCH, Memory: 200}
_REFUSALS = (HTTPStatus.CONFLICT, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_BACKFILL = {"lane": Lane.backfill}


@dataclass(frozen=True)
class Stored:
    """What the server now holds."""

    items: list[Item]
    created: int = 0
    """The runs that were new to it."""
    held: int = 0
    """The memories that wait for review."""


Result = Stored | Remark | BadLine


async def upload(client: GatewayClient, entries: Iterable[Entry]) -> AsyncIterator[Result]:
    """Yields what became of every entry. Raises if the server fails for a reason that is no line's fault.

    The items of one stream are all of one type.
    """
    for batch in _batches(entries):
        if isinstance(batch, list):
            async for result in _store(client, batch):
                yield result
        else:
            yield batch


def _batches(entries: Iterable[Entry]) -> Iterator[list[Item] | Remark | BadLine]:
    room = MAX_REQUEST_BYTES - len("[")
    batch: list[Item] = []
    used = 0
    for entry in entries:
        if isinstance(entry, Remark | BadLine):
            yield entry
            continue
        try:
            size = len(to_json(_payload(entry))) + len(",")
        except ValueError as error:
            yield BadLine(entry.line, f"cannot be sent as JSON: {error}")
            continue
        if size > room:
            yield BadLine(entry.line, f"comes to {size:,} bytes; the limit is {MAX_REQUEST_BYTES:,}")
            continue
        if len(batch) == _BATCH_SIZES[type(entry)] or used + size > room:
            yield batch
            batch, used = [], 0
        batch.append(entry)
        used += size
    if batch:
        yield batch


def _payload(item: Item) -> Any:
    match item:
        case Run():
            return item.episode
        case Memory():
            return item.memory
        case Span():
            return item.resource_spans


async def _store(client: GatewayClient, items: list[Item]) -> AsyncIterator[Stored | BadLine]:
    """A batch is all or nothing, so a refused one is halved until the items at fault stand alone."""
    try:
        results = await _post(client, items)
    except GatewayError as error:
        if error.status not in _REFUSALS:
            raise
        if len(items) == 1:
            yield BadLine(items[0].line, f"was refused by the server: {error.reason}")
            return
        middle = len(items) // 2
        for half in items[:middle], items[middle:]:
            async for result in _store(client, half):
                yield result
    else:
        for result in results:
            yield result


async def _post(client: GatewayClient, items: list[Item]) -> list[Stored | BadLine]:
    body = [_payload(item) for item in items]
    match items[0]:
        case Run():
            recorded = await client.record_batch(body, lane=Lane.backfill)
            for item, episode_id in zip(items, recorded.episode_ids, strict=False):
                if isinstance(item, Run) and item.feedback:
                    await _rate(client, episode_id, item.feedback)
            return [Stored(items, recorded.created)]
        case Memory():
            saved = read_reply(MemoryIds, await client.request("POST", "/v1/memories:batch", json=body))
            return [Stored(items, held=len(saved.pending))]
        case Span(agent_id=agent_id):
            reply = await client.request(
                "POST",
                "/v1/traces",
                json={"resourceSpans": body},
                params=_BACKFILL,
                headers={"X-Agent-Id": agent_id},
            )
            stored = Stored(items, read_reply(EpisodeIds, reply).created)
            if reason := reply.get("partialSuccess", {}).get("errorMessage"):
                return [
                    stored,
                    BadLine(items[0].line, f"up to {items[-1].line}, spans were refused: {reason}"),
                ]
            return [stored]


async def _rate(client: GatewayClient, episode_id: str, feedback: FeedbackIn) -> None:
    """A repeated import must not undo feedback that was given since."""
    stored = read_reply(Episode, await client.request("GET", f"/v1/episodes/{path_segment(episode_id)}"))
    if stored.feedback is None:
        await client.feedback(feedback.model_copy(update={"episode_id": episode_id}))
