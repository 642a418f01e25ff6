"""Adapters that wrap an agent's turn in a recall and a record."""
