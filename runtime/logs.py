"""The service's log. Like workflow history, it holds no users' text."""

import logging
import traceback
from typing import Any


class TextlessFormatter(logging.Formatter):
    """An exception's message may quote a run, so the log gets its type and where it was raised."""

    def formatException(self, ei: Any) -> str:  # noqa: N802
        chain: list[BaseException] = []
        error = ei[1]
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or error.__context__
        return "Caused by ".join(
            f"{type(each).__name__}, raised at:\n{''.join(traceback.format_tb(each.__traceback__))}"
            for each in chain
        ).rstrip()


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(TextlessFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("afterwit").setLevel(logging.INFO)
