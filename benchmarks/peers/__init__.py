"""The systems that Afterwit is compared with. Each runs in an environment of its own."""

import time
from collections.abc import Callable
from enum import StrEnum
from typing import TypeVar

import typer

T = TypeVar("T")


class Peer(StrEnum):
    myelinate = "myelinate"
    mem0 = "mem0"
    hindsight = "hindsight"


def measured(name: str, measure: Callable[[], T], otherwise: T) -> T:
    """Whatever stops one peer, the other figures still stand."""
    started = time.monotonic()
    try:
        figures = measure()
    except Exception as error:
        typer.echo(f"{name} could not be measured. {type(error).__name__}: {error}", err=True)
        return otherwise
    typer.echo(f"{name} took {time.monotonic() - started:.0f} s: {figures}", err=True)
    return figures
