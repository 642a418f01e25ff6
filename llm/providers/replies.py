"""From a model's text to a typed reply."""

import re
from collections.abc import Iterator

from pydantic import ValidationError

from afterwit.llm.providers.errors import CUT_OFF, BadReplyError, TooLongError
from afterwit.llm.providers.interface import ReplyT

# Local reasoning models may put drafts of the reply in here.
_THINKING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.S)
_OPENING = re.compile(r"[{\[]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.S)
_DEPTH_CHANGE = {"{": 1, "[": 1, "}": -1, "]": -1}


def parse_reply(text: str, reply_type: type[ReplyT]) -> ReplyT:
    """The one value of this type in the text, whatever sentences or Markdown surround it."""
    text = _THINKING.sub("", text)
    if not text.strip():
        raise BadReplyError("the reply is empty")
    replies = []
    fault = "the reply is not valid JSON"
    for candidate in _outermost_brackets(text):
        try:
            replies.append(reply_type.model_validate_json(candidate))
        except ValidationError as error:
            # Only the kind of mistake: its location and message may quote the reply.
            if (kind := error.errors()[0]["type"]) != "json_invalid":
                fault = f"the reply has the wrong shape ({kind})"
    if not replies:
        raise BadReplyError(fault)
    if any(reply != replies[0] for reply in replies[1:]):
        raise BadReplyError("the reply holds answers that differ")
    return replies[0]


def _outermost_brackets(text: str) -> Iterator[str]:
    """Never what is nested, so that a piece of broken JSON cannot pass for the whole."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += _DEPTH_CHANGE.get(token[0], 0)
            if depth == 0:
                position = token.end()
                yield text[opening.start() : position]
                break
        else:
            raise TooLongError(CUT_OFF)
