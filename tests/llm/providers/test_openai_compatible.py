import json

import pytest

from afterwit.llm.providers import BadReplyError, OpenAICompatibleProvider, Usage, estimate_tokens
from afterwit.llm.providers.openai_compatible import completions_url, token_limit_field
from tests.llm.providers.support import FACTS, PROMPT, Facts, ask
from tests.scripted_model import Body, Stop, in_turn


@pytest.fixture
def provider_class():
    return OpenAICompatibleProvider


def chat(message, **fields):
    return Body(json.dumps({"choices": [{"message": message}], **fields}), content_type="application/json")


def test_the_schema_keeps_the_bounds_that_stop_a_small_model(provider, model):
    ask(provider)
    facts = model.requests[0].schema["properties"]["facts"]
    assert (facts["maxItems"], facts["items"]["properties"]["text"]["maxLength"]) == (3, 200)


def test_json_object_mode_puts_the_schema_after_the_system_text(connect, model):
    assert ask(connect(json_mode="json_object")) == Facts(**FACTS)
    [request] = model.requests
    assert request.body["response_format"] == {"type": "json_object"}
    assert request.system.startswith(PROMPT.system)
    assert request.schema_title == "Facts"


def test_extra_body_is_sent_but_cannot_lift_the_token_limit(connect, model):
    ask(connect(extra_body={"temperature": 0, "max_tokens": 9999}), max_tokens=100)
    assert (model.requests[0].body["temperature"], model.requests[0].max_tokens) == (0, 100)


def test_a_local_server_needs_no_key(connect, model):
    ask(connect(api_key=None))
    assert "authorization" not in model.requests[0].headers


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_usage_is_estimated_for_a_server_that_reports_none(provider, model, meter, usage):
    text = json.dumps(FACTS)
    model.respond = in_turn(chat({"content": text}, usage=usage))
    assert ask(provider, meter) == Facts(**FACTS)
    assert meter.settled == [Usage(meter.estimates[0], estimate_tokens(text))]


def test_a_refusal_in_the_message_is_a_bad_reply(provider, model):
    model.respond = in_turn(chat({"content": None, "refusal": "No."}))
    with pytest.raises(BadReplyError, match="refused"):
        ask(provider)


def test_a_reply_that_the_server_aborted_is_tried_again(provider, model):
    model.respond = in_turn(Stop("abort", {"facts": []}), FACTS)
    assert ask(provider) == Facts(**FACTS)


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("/ollama", "/ollama/v1/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/openai/v1?api-version=preview", "/openai/v1/chat/completions?api-version=preview"),
    ],
)
def test_a_version_is_added_only_to_a_path_that_has_none(given, used):
    assert completions_url(f"https://models.test{given}") == f"https://models.test{used}"


def test_only_openai_gets_the_new_name_for_the_token_limit():
    assert token_limit_field(completions_url("https://api.openai.com")) == "max_completion_tokens"
    assert token_limit_field(completions_url("https://models.test")) == "max_tokens"
