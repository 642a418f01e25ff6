"""Builds packs from an event export, by the rules that a learning cycle follows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from afterwit.errors import describe_problems
from afterwit.learning.packs.files import BuiltPack, decode, fast_boot
from afterwit.models import BlockRecord, LabelEvent, LabelSource, WorkspaceRecord, WorkspaceSnapshot
from afterwit.retrieval.embedder import Embedder, RememberingEmbedder
from afterwit.runtime.importing.entries import BadLine, FileError
from afterwit.runtime.importing.lines import JsonLine
from afterwit.service.packs.building import UNCHANGED, WINDOW, Inputs, build
from afterwit.workflows.plasticity import Plasticity

_Record = BlockRecord | LabelEvent | WorkspaceRecord
_RECORD: TypeAdapter[_Record] = TypeAdapter(Annotated[_Record, Field(discriminator="type")])


@dataclass(frozen=True)
class Export:
    blocks: Sequence[BlockRecord]
    labels: Sequence[LabelEvent]
    """Those of runs, oldest first."""
    taught: Sequence[LabelEvent]
    """Those of operators, which hold for every slice."""
    workspace: WorkspaceSnapshot | None


def read_export(lines: Iterable[JsonLine | BadLine]) -> Export:
    """A later line replaces an earlier one with its id: a run that was relabelled during the export has two."""
    blocks, events, workspace = {}, {}, None
    for line in lines:
        if isinstance(line, BadLine):
            raise FileError(f"line {line.line} {line.reason}")
        try:
            record = _RECORD.validate_python(line.value)
        except ValidationError as error:
            problems = describe_problems(error.errors())
            raise FileError(f"line {line.number} is not of an event export: {problems}") from None
        if isinstance(record, BlockRecord):
            blocks[record.id] = record
        elif isinstance(record, LabelEvent):
            events[record.id] = _checked(record, line.number)
        else:
            workspace = record.snapshot
    ordered = sorted(events.values(), key=lambda event: event.place)
    return Export(
        [blocks[key] for key in sorted(blocks)],
        [event for event in ordered if not event.from_operator],
        [event for event in ordered if event.from_operator],
        workspace,
    )


def _checked(event: LabelEvent, line: int) -> LabelEvent:
    try:
        decode(event.vector or "")
    except ValueError:
        raise FileError(f"line {line} has a damaged `vector`") from None
    return event


def build_in_turn(
    export: Export, spans: Iterable[slice], agent_id: str, embedder: Embedder
) -> Iterator[tuple[BuiltPack, str]]:
    """Runs a cycle on each span of the labels, and gives the pack that is then active, with the decision."""
    embedder = RememberingEmbedder(embedder, size=5 * WINDOW)
    vectors = np.array([embedder.embed([block.heading])[0] for block in export.blocks], np.float32)
    guidance = len(export.taught) + sum(b.kind == "teacher" or b.suppressed for b in export.blocks)
    active, trained_at = fast_boot(agent_id, embedder.model), None
    for span in spans:
        labels = export.labels[span]
        feedback = guidance + sum(label.source == LabelSource.human for label in labels)
        grants = Plasticity(interactions=len(labels), feedback_events=feedback).open_cycle()
        events = sorted((*labels[-WINDOW:], *export.taught), key=lambda event: event.place)
        inputs = Inputs(agent_id, export.blocks, vectors, events, export.workspace)
        candidate = build(inputs, active, embedder, grants=grants, last_trained_at=trained_at)
        if candidate is None:
            yield active, UNCHANGED
            continue
        active = candidate.successor or active
        trained_at = events[-1].at if candidate.was_trained else trained_at
        yield active, candidate.reason
