"""Stable keys for content. They are stored, so the way they are made must not change."""

from hashlib import sha256


def digest(*parts: str) -> str:
    return sha256("\x1f".join(parts).encode()).hexdigest()[:32]
