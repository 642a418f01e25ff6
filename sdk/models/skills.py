"""A skill: its rules, its folder of files, and its history."""

import hashlib
import re
import unicodedata
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from afterwit.models.fields import (
    Cleaned,
    Exact,
    Items,
    NotBlank,
    SkillName,
    SkillOwner,
    Text,
)
from afterwit.models.loop import Request

SKILL_FILE = "SKILL.md"
MAX_MARKDOWN = 200_000
MAX_FILES = 500
MAX_FILE_BYTES = 2_500_000
"""Of all a skill's bundled files together. In Base64, they and the document still fit one request."""
MAX_PATH_BYTES = 255
MAX_VERSION = 2**31 - 1

_UNSAFE_IN_PATH = re.compile(r"[\\\x00-\x1f\x7f-\x9f]|\A[A-Za-z]:")


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _as_compared(path: str) -> str:
    """Some file systems tell neither cases nor Unicode forms apart."""
    return unicodedata.normalize("NFC", path).casefold()


def _refuse_unsafe(path: str) -> str:
    if _UNSAFE_IN_PATH.search(path) or {"", ".", "..", ".git"} & set(path.lower().split("/")):
        raise ValueError(
            f"{path!r} must be a relative path with `/` between its parts, "
            "and no `.`, `..`, `.git`, backslash or control character"
        )
    if len(path.encode()) > MAX_PATH_BYTES:
        raise ValueError(f"a path is at most {MAX_PATH_BYTES} bytes")
    return path


class Section(StrEnum):
    """The parts of a skill, in the order in which they are written."""

    steps = "steps"
    pitfalls = "pitfalls"
    heuristics = "heuristics"
    verification = "verification"
    snippets = "snippets"
    notes = "notes"


class BulletIn(BaseModel):
    section: Section = Section.steps
    content: Annotated[str, Field(min_length=3, max_length=2000), Cleaned, NotBlank]
    issue: Text = ""
    keywords: Items[Text] = Field(default_factory=list)


class SkillIn(Request):
    _refused = dict.fromkeys(
        ("agent", "agentid", "scope", "user", "userid"), "a skill belongs to the agent named in `agent_id`"
    )

    agent_id: SkillOwner = "default"
    name: SkillName
    description: Annotated[str, Field(max_length=1024), Cleaned, NotBlank]
    bullets: Items[BulletIn] | None = Field(default=None, max_length=1000)
    body: Annotated[str, Field(max_length=200_000), Cleaned] | None = None
    """Markdown, read when there are no bullets."""
    tags: Items[Annotated[str, Field(max_length=64), Cleaned]] = Field(default_factory=list, max_length=50)


class SkillChange(BaseModel):
    changeset_id: str | None
    status: Literal["applied", "unchanged"]
    skill_id: str
    version: int
    warnings: list[str]


class Bullet(BaseModel):
    id: str
    section: Section
    content: str
    issue: str
    keywords: list[str]
    helpful: int
    harmful: int
    neutral: int
    used: int
    status: Literal["active", "removed"]
    sources: list[str]
    """The newest episodes that taught it."""


class Skill(BaseModel):
    id: str
    agent_id: str
    name: str
    description: str
    version: int
    status: str
    pinned: bool
    tags: list[str]
    uses: int
    success_rate: float | None
    bullets: list[Bullet]
    created_at: datetime
    updated_at: datetime


class FileContent(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    path: Annotated[str, Exact, AfterValidator(_refuse_unsafe)]
    content: bytes
    """Base64 on the wire: read in either alphabet, written in the URL-safe one."""
    is_executable: bool = False


def _fit_one_folder(files: list[FileContent]) -> list[FileContent]:
    if (size := sum(len(file.content) for file in files)) > MAX_FILE_BYTES:
        raise ValueError(f"the bundled files hold {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")
    taken = {_as_compared(SKILL_FILE)}
    for file in sorted(files, key=lambda file: file.path.count("/")):
        parts = _as_compared(file.path).split("/")
        if any("/".join(parts[: depth + 1]) in taken for depth in range(len(parts))):
            raise ValueError(f"{file.path!r} would take the place of another of the skill's files")
        taken.add("/".join(parts))
    return files


Files = Annotated[Items[FileContent], Field(max_length=MAX_FILES), AfterValidator(_fit_one_folder)]


class SkillImport(BaseModel):
    agent_id: SkillOwner = "default"
    markdown: Annotated[str, Field(max_length=MAX_MARKDOWN), Exact]
    files: Files | None = None
    """All the files beside SKILL.md. Without this, the skill keeps those that it has."""


class SkillExport(BaseModel):
    name: Annotated[str, Field(pattern="^[a-z0-9-]+$")]
    version: int
    markdown: str
    files: Files


class SkillFile(BaseModel):
    path: str
    checksum: str
    """SHA-256, in hexadecimal."""
    size: int
    is_executable: bool


class VersionBullet(BaseModel):
    id: str
    section: Section
    content: str
    issue: str
    keywords: list[str]
    position: int


class SkillVersion(BaseModel):
    version: int
    source: str
    changeset_id: str | None
    created_by: str
    created_at: datetime
    description: str
    bullets: list[VersionBullet]
    checksum: str
    """Of its SKILL.md."""
    files: list[SkillFile]


class SkillDiff(BaseModel):
    from_version: int
    to_version: int
    diff: str
    """Of SKILL.md, in the unified format."""
    files: dict[str, str]
    """By path: `added`, `changed` or `removed`."""


class VersionNumber(BaseModel):
    version: int = Field(ge=1, le=MAX_VERSION)


class SkillStatus(BaseModel):
    status: str
