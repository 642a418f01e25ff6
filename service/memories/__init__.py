"""Saving, listing and reviewing memories."""

from afterwit.service.memories.writer import ScopeWriter, new_memory

__all__ = ["ScopeWriter", "new_memory"]
