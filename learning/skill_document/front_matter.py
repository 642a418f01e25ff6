"""The YAML at the head of a SKILL.md. It is read as nodes, so that an edit touches one value only."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from afterwit.learning.skill_document.values import LINE_END, SkillDocumentError
from afterwit.models.fields import clean_text

MAX_DESCRIPTION = 1024
MAX_FRONT_MATTER = 32_000
_NAME = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(?:-[a-z0-9]+)*")
_USABLE_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")
_OPENING = re.compile(r"\ufeff?\s*+---[ \t]*+(?=[\r\n])")
_CLOSING = re.compile(r"(?<=[\r\n])---[ \t]*+(?![^\r\n])")

# A top-level entry whose value reads as a sentence: it leaves no quote or bracket open.
_SENTENCE_ENTRY = re.compile(
    r"""^(?P<key>[\w-]++:[ ]++)(?P<value>(?:".*"|'.*'|\[.*\]|[^\s"'\[{|>]).*+(?:\n[ ].*+)*+)""", re.MULTILINE
)
_DISARM = {ord(indicator): 0xF0000 + ord(indicator) for indicator in ":#\"'[`@*%"}
_RESTORE = {stand_in: indicator for indicator, stand_in in _DISARM.items()}


class FrontMatter:
    def __init__(self, text: str) -> None:
        opening = _OPENING.match(text)
        if not opening:
            raise SkillDocumentError("a skill must start with YAML front matter between two `---` lines", 1)
        self._text, self._start = text, opening.end()
        closing = _CLOSING.search(text, self._start)
        if not closing:
            raise self._error("the front matter has no closing `---` line")
        self._end = closing.start()
        self._root = self._read(text[self._start : self._end])
        self.body = text[closing.end() :]
        """All that follows the closing `---`, from that line's own end."""
        self.newline = "\r\n" if text.startswith("\r\n", self._start) else text[self._start]
        self.name = self._required("name")
        self.description = self._required("description")

    @property
    def tags(self) -> tuple[str, ...]:
        metadata = _get(self._root, "metadata")
        vendors = [value for _, value in metadata.value] if isinstance(metadata, MappingNode) else []
        # Through aliases, one large node can stand in thousands of places. Each is read once.
        for place in dict.fromkeys((metadata, self._root, *vendors)):
            match _get(place, "tags"):
                case SequenceNode(value=items):
                    return tuple(
                        _string(item) for item in dict.fromkeys(items) if isinstance(item, ScalarNode)
                    )
                case ScalarNode() as tags:
                    return _split_tags(_string(tags))
        return ()

    def check_name(self) -> None:
        """The name is also that of a folder, and a part of URLs."""
        if (node := _get(self._root, "name")) and not _USABLE_NAME.fullmatch(self.name):
            reason = "`name` must be 1 to 64 of a-z, 0-9 and `-`, and not start with `-`"
            raise self._error(reason, node.start_mark.index)

    def revised(self, version: int, description: str | None) -> str:
        """The text up to the body, with these values set and every other byte as it was."""
        edits = self._set_version(_quote(str(version)))
        if description is not None and description.strip() != self.description:
            edits += self._set(self._root, "description", _quote(_checked_description(description)))
        head = self._text[: self._end]
        for start, end, replacement in sorted(edits, reverse=True):
            head = head[:start] + replacement.replace("\n", self.newline) + head[end:]
        return head + self._text[self._end : len(self._text) - len(self.body)]

    def _set_version(self, version: str) -> list[tuple[int, int, str]]:
        metadata = _get(self._root, "metadata")
        if metadata and metadata.value:
            # Metadata that is not a mapping has no place for a version, and is its author's to keep.
            return self._set(metadata, "version", version) if isinstance(metadata, MappingNode) else []
        if metadata or self._root.flow_style:
            return self._set(self._root, "metadata", f'{{"version": {version}}}')
        indent = " " * self._root.start_mark.column
        return [(self._end, self._end, f"{indent}metadata:\n{indent}  version: {version}\n")]

    def _set(self, mapping: MappingNode, name: str, value: str) -> list[tuple[int, int, str]]:
        for key, old in reversed(mapping.value):
            if key.value == name:
                start, end = self._start + key.end_mark.index, self._start + old.end_mark.index
                if end < start:
                    raise self._error(f"`{name}` is an alias, which cannot be edited", key.start_mark.index)
                return [(start, start + len(self._text[start:end].rstrip()), f": {value}")]
        first = mapping.value[0][0].start_mark
        position = self._start + first.index
        indent = self._text[position - first.column : position]
        entry = f'"{name}": {value},' if mapping.flow_style else f"{name}: {value}"
        return [(position, position, entry + (" " if indent.strip() else f"\n{indent}"))]

    def _read(self, source: str) -> MappingNode:
        if len(source) > MAX_FRONT_MATTER:
            raise self._error(f"the front matter is longer than {MAX_FRONT_MATTER:,} characters")
        try:
            root = _valid_nodes(source) or _nodes(_SENTENCE_ENTRY.sub(_disarm, source))
        except yaml.MarkedYAMLError as error:
            is_left_open = error.problem_mark is None or error.problem_mark.index >= len(source)
            mark = error.context_mark if is_left_open else error.problem_mark
            reason = ", ".join(filter(None, (error.context, error.problem)))
            raise self._error(f"the front matter is not YAML: {reason}", mark.index if mark else 0) from None
        except yaml.reader.ReaderError as error:
            raise self._error("the front matter holds a control character", error.position) from None
        except (RecursionError, ValueError, OverflowError):
            raise self._error("the front matter is nested too deeply, or has an invalid escape") from None
        if not isinstance(root, MappingNode):
            raise self._error("the front matter must give `name` and `description`")
        return root

    def _required(self, key: str) -> str:
        node = _get(self._root, key)
        if node is None:
            raise self._error(f"the front matter has no `{key}`")
        if not isinstance(node, ScalarNode) or not _string(node):
            raise self._error(f"`{key}` must be text, and not blank", node.start_mark.index)
        return _string(node)

    def _error(self, reason: str, index: int = 0) -> SkillDocumentError:
        return SkillDocumentError(reason, 1 + len(LINE_END.findall(self._text, 0, self._start + index)))


def write(name: str, description: str, version: int, tags: Sequence[str]) -> str:
    """Front matter that the reference validator accepts: block style, and strings only."""
    if not _NAME.fullmatch(name):
        raise SkillDocumentError("a name is 1 to 64 of a-z, 0-9 and `-`, with each `-` between two others")
    lines = [
        "---",
        f"name: {yaml.safe_dump(name).splitlines()[0]}",
        f"description: {_quote(_checked_description(description))}",
        "metadata:",
        f"  version: {_quote(str(version))}",
        *([f"  tags: {_quote(_join_tags(tags))}"] if tags else []),
        "  learned_by: afterwit",
        "---",
    ]
    return "\n".join(lines)


def _checked_description(description: str) -> str:
    if not 1 <= len(description.strip()) <= MAX_DESCRIPTION:
        raise SkillDocumentError(f"a description is 1 to {MAX_DESCRIPTION} characters")
    return description.strip()


def _quote(value: str) -> str:
    quoted = yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")
    # The reference parser ends the front matter at the next `---`, even inside a value.
    return re.sub("(?<=--)-", r"\\x2d", quoted)


def _join_tags(tags: Sequence[str]) -> str:
    joined = ", ".join(tags)
    return joined if _split_tags(joined) == tuple(tags) else json.dumps(list(tags), ensure_ascii=False)


def _split_tags(tags: str) -> tuple[str, ...]:
    with suppress(ValueError, RecursionError):
        if isinstance(listed := json.loads(tags), list):
            return tuple(clean_text(str(tag)) for tag in listed)
    return tuple(tag.strip() for tag in tags.split(",") if tag.strip())


def _nodes(source: str) -> Node | None:
    root: Node | None = yaml.compose(source, Loader=yaml.BaseLoader)
    return root


def _valid_nodes(source: str) -> Node | None:
    try:
        return _nodes(source)
    except yaml.YAMLError:
        return None


def _disarm(entry: re.Match[str]) -> str:
    """Let an unquoted `Refunds: when late` be read as its author meant, with no character moved."""
    return entry[0] if _valid_nodes(entry[0]) else entry["key"] + entry["value"].translate(_DISARM)


def _get(mapping: Node | None, name: str) -> Node | None:
    entries = mapping.value if isinstance(mapping, MappingNode) else []
    return next((value for key, value in reversed(entries) if key.value == name), None)


def _string(node: ScalarNode) -> str:
    # Escapes can spell NUL, and an emoji as the two halves of a surrogate pair.
    text: str = clean_text(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return (text if node.style else text.translate(_RESTORE)).strip()
