import os
from contextlib import closing

import pytest

from afterwit.llm.providers import AnthropicProvider, BadReplyError
from afterwit.runtime.language_model import DEFAULT_CLAUDE
from tests.llm.providers.support import FACTS, Facts, ask
from tests.scripted_model import API_KEY, Stop, in_turn


@pytest.fixture
def provider_class():
    return AnthropicProvider


def test_failed_schema_enforcement_is_resent(provider, model, meter):
    model.respond = in_turn(Stop("schema_enforcement_failed", {"facts": []}), FACTS)
    assert ask(provider, meter) == Facts(**FACTS)
    assert [usage.input_tokens > 0 for usage in meter.settled] == [True, True]


def test_failed_schema_enforcement_is_resent_only_once(provider, model):
    model.respond = in_turn(Stop("schema_enforcement_failed"))
    with pytest.raises(BadReplyError, match="schema"):
        ask(provider)
    assert len(model.requests) == 2


@pytest.mark.parametrize("reason", ["stop_sequence", "pause_turn", "not_invented_yet"])
def test_only_a_finished_turn_is_a_reply(provider, model, reason):
    model.respond = in_turn(Stop(reason, FACTS))
    with pytest.raises(BadReplyError, match="without an answer"):
        ask(provider)


def test_effort_is_low_unless_it_is_turned_off(connect, model):
    ask(connect())
    ask(connect(effort=None))
    assert [request.body["output_config"].get("effort") for request in model.requests] == ["low", None]


def test_a_large_token_limit_needs_no_streaming(provider):
    assert ask(provider, max_tokens=64_000) == Facts(**FACTS)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ANTHROPIC_API_KEY", "ambient"),
        ("ANTHROPIC_AUTH_TOKEN", "ambient"),
        ("ANTHROPIC_PROFILE", "ambient"),
        ("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer ambient"),
        ("ANTHROPIC_CUSTOM_HEADERS", "AUTHORIZATION: ambient\nX-Api-Key: ambient\n x-gateway-key : ambient"),
    ],
)
def test_no_credential_is_sent_but_the_given_key(connect, model, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    ask(connect())
    [request] = model.requests
    assert request.headers["authorization"] == f"Bearer {API_KEY}"
    assert "ambient" not in str(request.headers)


def test_an_empty_key_is_refused_at_once(connect):
    with pytest.raises(ValueError, match="key is empty"):
        connect(api_key=" ")


@pytest.mark.skipif(
    not os.environ.get("LIVE_ANTHROPIC_API_KEY"), reason="set LIVE_ANTHROPIC_API_KEY to call Claude"
)
def test_the_real_claude_answers_a_probe_and_a_structured_call(meter):
    with closing(AnthropicProvider(os.environ["LIVE_ANTHROPIC_API_KEY"], DEFAULT_CLAUDE)) as claude:
        claude.probe(meter)
        reply = ask(claude, meter, max_tokens=2000)
    assert any("PDF" in fact.text for fact in reply.facts)
    assert meter.settled[-1].output_tokens > 0
