"""Keeps an agent's memories in step with the files of its workspace."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cache, cached_property
from hashlib import sha256
from itertools import accumulate
from pathlib import PurePosixPath

from afterwit.learning.digests import digest
from afterwit.learning.redaction import redact
from afterwit.models import (
    Audience,
    MemoryKind,
    WorkspaceChanges,
    WorkspaceFileIn,
    WorkspaceFilesIn,
    WorkspacePruneIn,
)
from afterwit.models.workspace import MAX_SECTIONS
from afterwit.retrieval.embedder import searchable
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, TooLargeError
from afterwit.store import agents, audit, memories, scopes, workspaces
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Provenance
from afterwit.store.scopes import ScopeKey, Searchable
from afterwit.store.workspaces import StoredFile
from afterwit.workspace.roles import is_private, note_date
from afterwit.workspace.sections import cut_sections

# Embedding is most of a load's time. More threads would take more cores from recall.
_EMBEDDING_THREADS = 2


def take_in(core: Core, caller: Caller, agent_id: str, request: WorkspaceFilesIn) -> WorkspaceChanges:
    """Stores all of the files or none. A section that is as it was keeps its id."""
    files = [_File(sent, _required_scope(agent_id, request, sent.path)) for sent in request.files]
    if len({file.sent.path for file in files}) < len(files):
        raise BadRequestError("A path is given twice.")

    @cache
    def index(content: str) -> Searchable:
        return searchable(core.embedder, [content])[0]

    # A first look, with no lock held, does the slow work: redacting, cutting and embedding.
    with core.database.autocommit(caller.tenant_id) as tx:
        loaded = [_Loaded.read(tx, file.scope, file.sent.path) for file in files]
    due = [(file, was) for file, was in zip(files, loaded, strict=True) if not was.is_in_step_with(file)]
    if any(total > MAX_SECTIONS for total in accumulate(len(file.sections) for file, _ in due)):
        raise TooLargeError(f"The files of one request hold at most {MAX_SECTIONS:,} sections.")
    with ThreadPoolExecutor(_EMBEDDING_THREADS) as pool:
        list(pool.map(index, (content for file, was in due for content in was.lacks(file))))
    changes = WorkspaceChanges(files_unchanged=len(files) - len(due))
    if due:
        with core.database.transaction(caller.tenant_id) as tx:
            revisions = scopes.advance(tx, (file.scope for file, _ in due))
            for file, _ in due:
                was = _Loaded.read(tx, file.scope, file.sent.path)
                new = {content: index(content) for content in was.lacks(file)}
                _write(tx, file, was, new, revisions[file.scope], changes)
            agents.ask_for_pack(tx, agent_id)
            audit.note(tx, caller.actor, "workspace.loaded", agent_id, **changes.model_dump())
    return changes


def prune(core: Core, caller: Caller, agent_id: str, request: WorkspacePruneIn) -> WorkspaceChanges:
    """Closes the files that are gone, or that now belong in another scope. Other users' files stay."""
    shared, keep = ScopeKey(agent_id), set(request.keep)
    in_reach = {shared, ScopeKey.of(agent_id, request.user_id)}

    def is_kept(file: StoredFile) -> bool:
        names = {file.path, *map(str, PurePosixPath(file.path).parents)}
        return file.scope == _scope_of(agent_id, request, file.path) and not keep.isdisjoint(names)

    def surplus(tx: Tx) -> tuple[list[StoredFile], list[str]]:
        gone = [file for scope in in_reach for file in workspaces.files(tx, scope) if not is_kept(file)]
        once_shared = workspaces.recallable_paths(tx, shared)
        return gone, [path for path in once_shared if _scope_of(agent_id, request, path) != shared]

    changes = WorkspaceChanges()
    with core.database.transaction(caller.tenant_id) as tx:
        if not any(surplus(tx)):
            return changes
        revisions = scopes.advance(tx, in_reach)
        gone, unshared = surplus(tx)  # Again, now that nothing else can write.
        for file in gone:
            sections = memories.with_ids(tx, file.memory_ids)
            changes.sections_closed += _close(tx, sections, [], revisions[file.scope], datetime.now(UTC))
            changes.files_removed += 1
            workspaces.remove(tx, file)
        workspaces.retract(tx, shared, unshared, revisions[shared])
        agents.ask_for_pack(tx, agent_id)
        audit.note(tx, caller.actor, "workspace.pruned", agent_id, **changes.model_dump())
    return changes


def _scope_of(agent_id: str, audience: Audience, path: str) -> ScopeKey | None:
    if audience.share_private or not is_private(path):
        return ScopeKey(agent_id)
    return ScopeKey(agent_id, audience.user_id) if audience.user_id else None


def _required_scope(agent_id: str, audience: Audience, path: str) -> ScopeKey:
    if scope := _scope_of(agent_id, audience, path):
        return scope
    raise BadRequestError(f"{path} is private: name its user with `user_id`, or set `share_private`.")


@dataclass
class _File:
    sent: WorkspaceFileIn
    scope: ScopeKey

    @cached_property
    def checksum(self) -> str:
        return f"sha256-{sha256(self.sent.text.encode()).hexdigest()}"

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance("workspace", self.sent.role, self.sent.prior, self.sent.path)

    @cached_property
    def sections(self) -> list[str]:
        # Redacted whole, since a cut through a secret would hide both halves from the redactor.
        return cut_sections(redact(self.sent.path), redact(self.sent.text))

    def key_of(self, content: str) -> str:
        """Exact and the file's own, so a section is never taken for a repeat of another memory."""
        return digest("workspace", self.sent.path, content)

    def new_section(self, content: str, now: datetime) -> StoredMemory:
        key, day = self.key_of(content), note_date(self.sent.path)
        since = min(now, datetime.combine(day, time(), UTC)) if day else now
        return StoredMemory(
            new_id("mem"), *self.scope, MemoryKind.fact, content, key, since, provenance=self.provenance
        )


@dataclass(frozen=True)
class _Loaded:
    """What an earlier load stored of one file. Sections since replaced or deleted count, so none is added again."""

    row: StoredFile | None
    sections: list[StoredMemory]

    @classmethod
    def read(cls, tx: Tx, scope: ScopeKey, path: str) -> "_Loaded":
        row = workspaces.get(tx, scope, path)
        return cls(row, memories.with_ids(tx, row.memory_ids, deleted_too=True) if row else [])

    def has_text_of(self, file: _File) -> bool:
        row = self.row
        return row is not None and row.checksum == file.checksum and len(row.memory_ids) == len(self.sections)

    def is_in_step_with(self, file: _File) -> bool:
        return (
            self.row is not None
            and self.has_text_of(file)
            and (self.row.role, self.row.layer) == (file.sent.role, file.sent.layer)
            and all(section.provenance == file.provenance for section in self.sections)
        )

    def lacks(self, file: _File) -> list[str]:
        keys = {section.content_key for section in self.sections}
        return (
            []
            if self.has_text_of(file)
            else [each for each in file.sections if file.key_of(each) not in keys]
        )

    def outdated_by(self, file: _File) -> list[StoredMemory]:
        if self.has_text_of(file):
            return []
        keys = set(map(file.key_of, file.sections))
        return [section for section in self.sections if section.content_key not in keys]


def _write(
    tx: Tx, file: _File, was: _Loaded, new: dict[str, Searchable], revision: int, changes: WorkspaceChanges
) -> None:
    now = datetime.now(UTC)
    added = [file.new_section(content, now) for content in new]
    outdated = {section.id: section for section in was.outdated_by(file)}
    kept = [section for section in was.sections if section.id not in outdated]
    memories.add(tx, [(section, new[section.content]) for section in added], revision)
    changes.sections_added += len(added)
    changes.sections_closed += _close(tx, outdated.values(), added, revision, now)
    for section in kept:
        if section.provenance != file.provenance:
            memories.change(tx, section.id, revision, provenance=file.provenance)
            changes.priors_refreshed += 1
    ids = [section.id for section in (*kept, *added)]
    sent = file.sent
    workspaces.put(tx, StoredFile(*file.scope, sent.path, file.checksum, sent.role, sent.layer, ids))
    if was.row is None:
        changes.files_added += 1
    elif was.has_text_of(file):
        changes.files_unchanged += 1
    else:
        changes.files_changed += 1


def _close(
    tx: Tx, sections: Iterable[StoredMemory], added: list[StoredMemory], revision: int, now: datetime
) -> int:
    """A new section under the same headings is the successor."""
    successors = {_headings(section): section.id for section in reversed(added)}
    current = [section for section in sections if section.invalid_at is None]
    for section in current:
        memories.close(tx, section, now, successors.get(_headings(section)), revision)
    return len(current)


def _headings(section: StoredMemory) -> str:
    return section.content.partition("\n")[0]
