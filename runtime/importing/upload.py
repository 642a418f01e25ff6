"""Stores a stream of runs through the backfill lane, one request's worth in memory at a time."""

from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from http import HTTPStatus

from pydantic_core import to_json

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient
from afterwit.models import Lane
from afterwit.models.fields import MAX_BATCH
from afterwit.runtime.importing.entries import BadLine, Run

MAX_REQUEST_BYTES = 4_000_000

_REFUSALS = (HTTPStatus.CONFLICT, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


@dataclass(frozen=True)
class Stored:
    """Runs that the server now holds; `created` of them were new to it."""

    runs: list[Run]
    created: int


async def upload(client: GatewayClient, entries: Iterable[Run | BadLine]) -> AsyncIterator[Stored | BadLine]:
    """Yields what became of every entry. Raises if the server fails for a reason that is no line's fault."""
    for batch in _batches(entries):
        if isinstance(batch, BadLine):
            yield batch
        else:
            async for result in _store(client, batch):
                yield result


def _batches(entries: Iterable[Run | BadLine]) -> Iterator[list[Run] | BadLine]:
    room = MAX_REQUEST_BYTES - len("[")
    batch: list[Run] = []
    used = 0
    for entry in entries:
        if isinstance(entry, BadLine):
            yield entry
            continue
        size = len(to_json(entry.episode)) + len(",")
        if size > room:
            yield BadLine(entry.line, f"is a run of {size:,} bytes; the limit is {MAX_REQUEST_BYTES:,}")
            continue
        if len(batch) == MAX_BATCH or used + size > room:
            yield batch
            batch, used = [], 0
        batch.append(entry)
        used += size
    if batch:
        yield batch


async def _store(client: GatewayClient, runs: list[Run]) -> AsyncIterator[Stored | BadLine]:
    """A batch is all or nothing, so a refused one is halved until the runs at fault stand alone."""
    try:
        reply = await client.record_batch([run.episode for run in runs], lane=Lane.backfill)
    except GatewayError as error:
        if error.status not in _REFUSALS:
            raise
        if len(runs) == 1:
            yield BadLine(runs[0].line, f"was refused by the server: {error.reason}")
            return
        middle = len(runs) // 2
        for half in runs[:middle], runs[middle:]:
            async for result in _store(client, half):
                yield result
    else:
        yield Stored(runs, reply.created)
