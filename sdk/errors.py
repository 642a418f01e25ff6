"""The error that clients raise, and how to word a refused input."""

from collections.abc import Mapping, Sequence
from typing import Any

_MAX_PROBLEMS = 3


class GatewayError(RuntimeError):
    """A call failed. `status` is the HTTP status, or None if no usable answer came.

    It reads `<status>: <message>` when there is a status.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message, status)
        self.message = message
        self.status = status

    def __str__(self) -> str:
        return self.message if self.status is None else f"{self.status}: {self.message}"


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
