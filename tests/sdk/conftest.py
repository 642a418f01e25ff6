import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, so that no client finds the developer's own server."""
    monkeypatch.setenv("AFTERWIT_HOME", str(tmp_path))
    return tmp_path
