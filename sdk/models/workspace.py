"""An agent's folder of notes, as it is sent in."""

from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from afterwit.models.fields import MAX_BATCH, Cleaned, Exact, Score, UserId

MAX_FILE_BYTES = 256_000
MAX_PATH = 512
MAX_ENTRIES = 20_000

WorkspacePath = Annotated[str, StringConstraints(min_length=1, max_length=MAX_PATH), Exact]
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


class Audience(BaseModel):
    """Who may be told what the private files say. An unknown field is refused, since it may be meant to narrow that."""

    model_config = ConfigDict(extra="forbid")

    user_id: UserId | None = None
    share_private: bool = False


class WorkspaceFilesIn(Audience):
    files: list[WorkspaceFileIn] = Field(max_length=MAX_BATCH)


class WorkspacePruneIn(Audience):
    keep: list[WorkspacePath] = Field(max_length=MAX_ENTRIES)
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
