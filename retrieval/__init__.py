"""Embedding, indexes, ranking and the `instructions` text."""
