"""An agent's folder of notes, as it is sent in."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from afterwit.models.fields import MAX_BATCH, Cleaned, Closed, Exact, Items, Score, UserId

MAX_FILE_BYTES = 256_000
MAX_PATH_BYTES = 1024
"""With the longest ids, it still fits a row of an index in Postgres."""
MAX_ENTRIES = 20_000
MAX_SECTIONS = 50_000
"""In the files of one request."""


def _refuse_long(path: str) -> str:
    if len(path.encode()) > MAX_PATH_BYTES:
        raise ValueError(f"a path is at most {MAX_PATH_BYTES:,} bytes")
    return path


WorkspacePath = Annotated[str, StringConstraints(min_length=1), Exact, AfterValidator(_refuse_long)]
"""From the workspace's root, with `/` between folders."""


class FileRole(StrEnum):
    anchor = "anchor"
    pointer_index = "pointer_index"
    working_set = "working_set"
    recent_memory = "recent_memory"
    archived_memory = "archived_memory"
    correction_log = "correction_log"
    reference = "reference"
    note = "note"


class Layer(StrEnum):
    """In the order of loading."""

    anchor = "anchor"
    working_set = "working_set"
    passive = "passive"


class WorkspaceFileIn(BaseModel):
    path: WorkspacePath
    text: Annotated[str, Field(max_length=MAX_FILE_BYTES), Cleaned]
    role: FileRole
    layer: Layer
    prior: Score


class Audience(Closed):
    """Who may be told what the private files say. An unknown field is refused, since it may be meant to narrow that."""

    user_id: UserId | None = None
    share_private: bool = False


class WorkspaceFilesIn(Audience):
    files: Items[WorkspaceFileIn] = Field(max_length=MAX_BATCH)


class WorkspacePruneIn(Audience):
    keep: Items[WorkspacePath] = Field(max_length=MAX_ENTRIES)
    """The files that the workspace still has. A folder stands for all that is in it."""


class WorkspaceChanges(BaseModel):
    files_added: int = 0
    files_changed: int = 0
    files_unchanged: int = 0
    files_removed: int = 0
    sections_added: int = 0
    sections_closed: int = 0
    priors_refreshed: int = 0
    """Counts sections."""
