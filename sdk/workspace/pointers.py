"""Finds what a note points at: Markdown links, `[[wiki links]]` and bare file names."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt

from afterwit.workspace.folder import OUTSIDE, TEXT, Folder, Skipped

_PARSER = MarkdownIt("commonmark").disable("blockquote")  # That rule can take quadratic time.
_URL = re.compile(r"[a-z][a-z0-9+.-]+:|//", re.IGNORECASE)
_ROOTED = re.compile(r"/|~/|[a-z]:/|\.\.(?:/|$)", re.IGNORECASE)
_WIKI_LINK = re.compile(r"\[\[([^\[\]|#\n]++)[^\[\]\n]*+\]\]")
_NAME = re.compile(r"[\w.:~/\\-]+")


class Pointer(NamedTuple):
    target: str
    is_link: bool
    """A bare name may be only an example, so it is no fault if there is no such file."""


def pointers_in(text: str) -> Iterator[Pointer]:
    for token in (child for block in _PARSER.parse(text) for child in block.children or ()):
        if token.type == "link_open":
            address = str(token.attrs["href"])
            if not _URL.match(address) and (target := unquote(re.split("[#?]", address)[0])):
                yield Pointer(target, is_link=True)
        elif token.type in ("text", "code_inline"):
            for target in _WIKI_LINK.findall(token.content):
                yield Pointer(target.strip(), is_link=token.type == "text")
            for word in _NAME.findall(_WIKI_LINK.sub(" ", token.content)):
                if (name := word.rstrip(".:")).lower().endswith(TEXT) and not _URL.match(name):
                    yield Pointer(name, is_link=False)


class Resolver:
    """Looks among the files already found, so no pointer can cause a read outside the folder."""

    def __init__(self, folder: Folder) -> None:
        self._root = f"{folder.root.as_posix()}/"
        self._exact = folder.names
        nearest_last = sorted(folder.names, key=lambda name: (name.count("/"), name), reverse=True)
        self._by_path = {_folded(name): folder.names[name] for name in nearest_last}
        self._by_name = {_folded(posixpath.basename(name)): folder.names[name] for name in nearest_last}

    def resolve(self, pointer: Pointer, source: str) -> str | Skipped | None:
        """Tries beside the source, then at the root, then, for a link, that file name in any folder."""
        target = pointer.target.replace("\\", "/").removeprefix(self._root)
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), target))
        if _ROOTED.match(beside) or (_ROOTED.match(target) and not target.startswith("..")):
            return Skipped(pointer.target, OUTSIDE, source)
        for place in beside, posixpath.normpath(target):
            for name in place, f"{place}.md":
                if found := self._exact.get(name) or self._by_path.get(_folded(name)):
                    return found
        if not pointer.is_link:
            return None
        found = self._by_name.get(_folded(target)) or self._by_name.get(_folded(f"{target}.md"))
        return found or Skipped(pointer.target, "is not a note in the folder", source)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
