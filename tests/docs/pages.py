"""The manual, read as GitHub would read it."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    file: str | None
    """The name that the reader is to save it under."""
    is_output: bool


class Page:
    def __init__(self, path):
        self.path, self.name = path, path.stem
        self._tokens = MarkdownIt().enable("table").parse(path.read_text())
        self._inline = [child for token in self._tokens for child in token.children or ()]

    @property
    def blocks(self):
        return [_block(token) for token in self._tokens if token.type == "fence"]

    @property
    def code_spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        return [link for token in self._inline if (link := token.attrGet("href") or token.attrGet("src"))]

    @property
    def anchors(self):
        titles = (self._tokens[n + 1] for n, token in enumerate(self._tokens) if token.type == "heading_open")
        texts = ("".join(child.content for child in title.children) for title in titles)
        slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts)
        return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def _block(token):
    language, *marks = shlex.split(token.info) or [""]
    file = next((mark.removeprefix("title=") for mark in marks if mark.startswith("title=")), None)
    return Block(language, token.content, file, "output" in marks)


PAGES = [Page(path) for path in sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])]
