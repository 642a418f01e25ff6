"""A check's result, and how checks that depend on each other are run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

START_IT = "Start it with `afterwit serve`."


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["ok", "failed", "skipped"]
    detail: str
    advice: str | None = None


class CheckFailedError(Exception):
    def __init__(self, detail: str, advice: str) -> None:
        super().__init__(detail)
        self.advice = advice


class NotInUseError(Exception):
    """The settings do without what the check looks at."""


def run_check(name: str, check: Callable[[], str]) -> CheckResult:
    """A check describes what it found, or raises."""
    try:
        return CheckResult(name, "ok", check())
    except NotInUseError as reason:
        return CheckResult(name, "skipped", str(reason))
    except CheckFailedError as failure:
        return CheckResult(name, "failed", str(failure), failure.advice)
    except OSError as error:
        return CheckResult(
            name, "failed", str(error), "Run this as the user who runs Afterwit, with its files."
        )
    except Exception as error:  # Its message could quote a secret.
        return CheckResult(name, "failed", f"It raised {type(error).__name__}.", "Check the settings for it.")


def in_turn(checks: Mapping[str, Callable[[], str]]) -> Iterator[CheckResult]:
    """Each check needs those before it to have passed."""
    failed = None
    for name, check in checks.items():
        result = CheckResult(name, "skipped", f"It needs {failed}.") if failed else run_check(name, check)
        failed = name if result.status == "failed" else failed
        yield result
