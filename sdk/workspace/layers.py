"""Orders a workspace's files into layers, and gives each its prior."""

import os
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

from afterwit.models import FileRole, Layer
from afterwit.workspace.folder import CYCLE, MARKDOWN, Folder, Skipped, WorkspaceError
from afterwit.workspace.pointers import Resolver, pointers_in
from afterwit.workspace.roles import NODES, RECENT_DAYS, boot_rank, is_private, note_date, role_of

WORKING_SET_SIZE = 6
# Parsing is the slow step before the first upload, so only the notes nearest the anchors are searched for links.
_MAX_SEARCHED_CHARACTERS = 200_000
_LAYER_WEIGHT = {Layer.anchor: 1.0, Layer.working_set: 0.6, Layer.passive: 0.0}
_UNDATED_RECENCY = 0.5
_WORD = re.compile(r"\w{4,}")


@dataclass(frozen=True)
class WorkspaceFile:
    path: str
    layer: Layer
    role: FileRole
    node_type: str
    private: bool
    depth: int | None
    """How many pointers lie between an anchor and it; None if no pointer leads to it."""
    linked_from: list[str]
    authority: float
    recency: float
    centrality: float
    task_overlap: float
    prior: float
    text: str = field(repr=False)


@dataclass(frozen=True)
class WorkingSet:
    anchor: list[WorkspaceFile]
    working_set: list[WorkspaceFile]
    passive: list[WorkspaceFile]
    skipped: list[Skipped]
    unreadable: list[str]
    """The skipped files and folders that are there, but could not be read."""

    @property
    def files(self) -> list[WorkspaceFile]:
        """In the order of loading."""
        return [*self.anchor, *self.working_set, *self.passive]


def build_working_set(directory: str | os.PathLike[str], *, today: date | None = None) -> WorkingSet:
    """Reads a workspace into its three layers. `today` defaults to this machine's date."""
    day = today or datetime.now().astimezone().date()
    folder = Folder(
        Path(directory).expanduser(), lambda path: (not is_private(path), boot_rank(path, day) is None)
    )
    paths = sorted(set(folder.names.values()))
    ranks = {path: rank for path in paths if (rank := boot_rank(path, day)) is not None}
    graph = _Graph(folder, sorted(ranks, key=ranks.__getitem__), day)
    if not graph.texts and not folder.unreadable:
        raise WorkspaceError(f"{directory} has no Markdown file")

    def place(paths: list[str], layer: Layer) -> list[WorkspaceFile]:
        return [graph.describe(path, layer) for path in paths]

    def by_prior(files: list[WorkspaceFile]) -> list[WorkspaceFile]:
        return sorted(files, key=lambda file: (-file.prior, file.path))

    others = by_prior(place([path for path in graph.texts if path not in ranks], Layer.passive))
    linked = sorted((file for file in others if file.depth), key=lambda file: file.depth or 0)
    working = [file.path for file in linked[:WORKING_SET_SIZE]]
    return WorkingSet(
        anchor=place([path for path in graph.texts if path in ranks], Layer.anchor),
        working_set=by_prior(place(working, Layer.working_set)),
        passive=[file for file in others if file.path not in working],
        skipped=list(dict.fromkeys(folder.skipped)),
        unreadable=folder.unreadable,
    )


class _Graph:
    """The files' texts and the pointers between them, breadth first from the anchors."""

    def __init__(self, folder: Folder, anchors: list[str], today: date) -> None:
        self.texts: dict[str, str] = {}
        self._folder, self._today = folder, today
        self._routes: dict[str, tuple[str, ...]] = {path: (path,) for path in anchors}
        self._linked_from: defaultdict[str, set[str]] = defaultdict(set)
        self._follow_pointers(deque(anchors))
        for path in sorted(set(folder.names.values()) - self._routes.keys()):
            if not path.lower().endswith(MARKDOWN):
                folder.skipped.append(Skipped(path, "is not Markdown, and no pointer led to it"))
            elif (text := folder.read(path)) is not None:
                self.texts[path] = text
        tasks = (self.texts.get(path, "") for path in anchors if role_of(path, today) is FileRole.working_set)
        self._task_words = _words(" ".join(tasks))

    def describe(self, path: str, layer: Layer) -> WorkspaceFile:
        role = role_of(path, self._today)
        node = NODES[role]
        sources = sorted(self._linked_from[path])
        centrality = 1 - 0.5 ** sum(1 / len(self._routes[source]) for source in sources)
        recency, overlap = self._recency(path, layer), self._task_overlap(path)
        prior = 0.35 * node.authority + 0.2 * _LAYER_WEIGHT[layer] + 0.15 * (recency + centrality + overlap)
        return WorkspaceFile(
            path=path,
            layer=layer,
            role=role,
            node_type=node.type,
            private=is_private(path),
            depth=len(self._routes[path]) - 1 if path in self._routes else None,
            linked_from=sources,
            authority=node.authority,
            recency=round(recency, 2),
            centrality=round(centrality, 2),
            task_overlap=round(overlap, 2),
            prior=round(prior, 2),
            text=self.texts[path],
        )

    def _follow_pointers(self, waiting: deque[str]) -> None:
        resolver, searched = Resolver(self._folder), 0
        while waiting:
            source = waiting.popleft()
            if (text := self._folder.read(source)) is None:
                continue
            self.texts[source] = text
            route = self._routes[source]
            if len(route) > 1 and (searched := searched + len(text)) > _MAX_SEARCHED_CHARACTERS:
                continue
            for pointer in dict.fromkeys(pointers_in(text)):
                target = resolver.resolve(pointer, source)
                if isinstance(target, Skipped):
                    self._folder.skipped.append(target)
                elif target and target not in route:
                    self._linked_from[target].add(source)
                    if target not in self._routes:
                        self._routes[target] = (*route, target)
                        waiting.append(target)
                elif target and pointer.is_link:
                    self._folder.skipped.append(Skipped(target, CYCLE, source))

    def _recency(self, path: str, layer: Layer) -> float:
        # A file's own time is no guide: copying or cloning the folder resets it.
        if written := note_date(path):
            return float(0.5 ** (max(0, (self._today - written).days) / RECENT_DAYS))
        return 1.0 if layer is Layer.anchor else _UNDATED_RECENCY

    def _task_overlap(self, path: str) -> float:
        if not self._task_words or not (words := _words(self.texts[path])):
            return 0.0
        return float(len(words & self._task_words) / (len(words) * len(self._task_words)) ** 0.5)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
