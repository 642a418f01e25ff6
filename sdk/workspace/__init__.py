"""Reads an agent's folder of Markdown notes, as OpenClaw keeps one. Needs no server."""

from afterwit.workspace.folder import Skipped, WorkspaceError
from afterwit.workspace.layers import WorkingSet, WorkspaceFile, build_working_set

__all__ = ["Skipped", "WorkingSet", "WorkspaceError", "WorkspaceFile", "build_working_set"]
