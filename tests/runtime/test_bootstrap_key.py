import pytest

from afterwit.runtime.errors import StartupError
from afterwit.runtime.settings import load_settings


def test_a_bootstrap_key_needs_32_characters_and_a_refusal_does_not_quote_it(monkeypatch):
    monkeypatch.setenv("AFTERWIT_BOOTSTRAP_ADMIN_KEY", "k" * 32)
    assert load_settings().bootstrap_admin_key.get_secret_value() == "k" * 32

    monkeypatch.setenv("AFTERWIT_BOOTSTRAP_ADMIN_KEY", "k" * 31)
    with pytest.raises(StartupError, match="AFTERWIT_BOOTSTRAP_ADMIN_KEY: must have at least 32") as refusal:
        load_settings()
    assert "kkk" not in str(refusal.value)
