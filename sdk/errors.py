"""The error that clients raise, and how to word a refused input."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

_MAX_PROBLEMS = 3


class GatewayError(RuntimeError):
    """A call failed. A refusal reads `<status>: <body>`; `status` is None if no usable answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def reason(self) -> str:
        """The message for a person to read: the `detail` of a refusal, without its status or JSON."""
        body = str(self).removeprefix(f"{self.status}: ")
        try:
            detail = json.loads(body)["detail"]
            return detail if isinstance(detail, str) else describe_problems(detail)
        except (ValueError, LookupError, TypeError):
            return body


class NoAnswerError(GatewayError):
    """The server could not be reached, or did not answer in time."""


def describe_problems(problems: Sequence[Mapping[str, Any]]) -> str:
    """One line for pydantic's validation errors, or for the `detail` of a 422."""
    described = []
    for problem in problems[:_MAX_PROBLEMS]:
        place = ".".join(map(str, problem["loc"]))
        reason = problem["msg"].removeprefix("Value error, ")
        described.append(f"{place}: {reason}" if place else reason)
    if len(problems) > _MAX_PROBLEMS:
        described.append(f"and {len(problems) - _MAX_PROBLEMS} more")
    return "; ".join(described)
