"""Takes a sample support agent round the learning loop, on the real service."""

from afterwit.runtime.demo.tour import run_demo

__all__ = ["run_demo"]
