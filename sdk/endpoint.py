"""Which server a client talks to, and with which key."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from afterwit.home import KEY_FILE, URL_FILE, default_home

DEFAULT_URL = "http://127.0.0.1:8080"


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    """Empty if there is none."""


class EndpointFinder:
    """Prefers arguments, then `AFTERWIT_URL` and `AFTERWIT_API_KEY`, then the local server's files."""

    def __init__(self, url: str | None, key: str | None) -> None:
        self._url = _tidy_url(url or os.environ.get("AFTERWIT_URL", ""))
        self._key = (key or os.environ.get("AFTERWIT_API_KEY", "")).strip()
        self._home = Path(os.environ.get("AFTERWIT_HOME") or default_home()).expanduser()

    def find(self) -> Endpoint:
        """Reads the files afresh, since the local server may start, or move, after its client."""
        if self._url and self._key:
            return Endpoint(self._url, self._key)
        local_url = _tidy_url(self._read(URL_FILE))
        url = self._url or local_url or DEFAULT_URL
        # The local key has every scope, so it goes only to the server that wrote it.
        return Endpoint(url, self._key or (self._read(KEY_FILE) if url == local_url else ""))

    def _read(self, name: str) -> str:
        try:
            return (self._home / name).read_text(encoding="utf-8").strip()
        except OSError:
            return ""


def _tidy_url(url: str) -> str:
    return url.strip().rstrip("/")
