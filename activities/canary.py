from collections.abc import Callable
from typing import Any

from afterwit.service.core import Core


class CanaryActivities:
    def __init__(self, core: Core) -> None:
        self._core = core

    def all(self) -> list[Callable[..., Any]]:
        return []
