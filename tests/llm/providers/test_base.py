"""What both providers promise, through their real clients."""

import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterwit.llm.providers import (
    BadReplyError,
    ModelError,
    ModelUnavailableError,
    Prompt,
    TooLongError,
    Usage,
)
from afterwit.llm.providers.base import BaseProvider
from tests.llm.providers.support import FACTS, PROMPT, Facts, ask
from tests.scripted_model import Body, Hang, Status, Stop, in_turn

NOTHING = Usage(0, 0)
PRIVATE = "Weiß"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(BaseProvider._generate.retry, "sleep", taken.append)
    return taken


def billed(request):
    return Usage(request.input_tokens, request.output_tokens)


def test_a_reply_comes_back_typed_and_metered(provider, model, meter):
    assert ask(provider, meter) == Facts(**FACTS)
    [request] = model.requests
    assert (request.system, request.user, request.schema_title) == (PROMPT.system, PROMPT.user, "Facts")
    assert meter.settled == [billed(request)]
    assert request.input_tokens <= meter.estimates[0] <= 2 * request.input_tokens


def test_the_system_text_is_cached_and_still_counted(provider, model, meter):
    for user in ("one", "two"):
        ask(provider, meter, Prompt(PROMPT.system * 100, user))
    first, second = model.requests
    assert second.cache_read_tokens == first.cache_write_tokens > 0
    assert meter.settled == [billed(first), billed(second)]


def test_the_meter_sets_the_token_limit(provider, model, meter):
    meter.reserve = lambda input_estimate, max_tokens: 77
    ask(provider, meter)
    assert model.requests[0].max_tokens == 77


def test_the_meter_can_stop_a_retry_with_its_own_error(provider, model, meter):
    grants = [500]
    meter.reserve = lambda input_estimate, max_tokens: grants.pop()
    model.respond = in_turn(Status(503))
    with pytest.raises(IndexError):
        ask(provider, meter)
    assert (len(model.requests), meter.settled) == (1, [NOTHING])


@pytest.mark.parametrize("status", [200, 408, 409, 429, 500, 502, 503, 504, 529])
def test_a_passing_failure_is_tried_three_times(provider, model, meter, pauses, status):
    model.respond = in_turn(Status(status))
    with pytest.raises(ModelUnavailableError, match=str(status)):
        ask(provider, meter)
    assert (len(model.requests), len(meter.estimates), meter.settled) == (3, 3, [NOTHING] * 3)
    assert 0 < sum(pauses) < 4


def test_a_short_retry_after_is_obeyed(provider, model, pauses):
    model.respond = in_turn(Status(429, retry_after=2), FACTS)
    assert ask(provider) == Facts(**FACTS)
    assert pauses == [2]


def test_a_long_retry_after_is_left_to_the_caller(provider, model):
    model.respond = in_turn(Status(429, retry_after=90))
    with pytest.raises(ModelUnavailableError) as raised:
        ask(provider)
    assert (raised.value.retry_after, len(model.requests)) == (90, 1)


@pytest.mark.parametrize("header", ["nan", "-1", "inf", "soon"])
def test_a_senseless_retry_after_is_ignored(provider, model, header):
    model.respond = in_turn(Status(429, retry_after=header))
    with pytest.raises(ModelUnavailableError) as raised:
        ask(provider)
    assert raised.value.retry_after is None


@pytest.mark.parametrize(
    ("failure", "kind", "cause"),
    [
        (Status(429, code="enforced_spend_limit_reached"), ModelUnavailableError, "spend limit"),
        (Status(429, code="contract_spend_limit_reached"), ModelUnavailableError, "spend limit"),
        (Status(429, code="insufficient_quota"), ModelUnavailableError, "spend limit"),
        (
            Status(400, "You have reached your specified API usage limits."),
            ModelUnavailableError,
            "spend limit",
        ),
        (Status(400, "Your credit balance is too low."), ModelUnavailableError, "spend limit"),
        (Status(402), ModelUnavailableError, "spend limit"),
        (Status(401), ModelUnavailableError, "API key"),
        (Status(403), ModelUnavailableError, "may not use"),
        (Status(400, code="organization_on_hold"), ModelUnavailableError, "may not use"),
        (Status(404), ModelUnavailableError, "no such model"),
        (Status(400, code="model_not_found"), ModelUnavailableError, "no such model"),
        (Status(400), BadReplyError, "rejected"),
        (Status(422), BadReplyError, "rejected"),
        (Status(413), TooLongError, "context"),
        (Status(400, "prompt is too long: 1200000 tokens > 1000000 maximum"), TooLongError, "context"),
        (Status(400, "This model's maximum context length is 8192 tokens."), TooLongError, "context"),
        (Status(500, "Context size has been exceeded."), TooLongError, "context"),
    ],
)
def test_a_lasting_failure_is_named_and_not_retried(provider, model, meter, failure, kind, cause):
    model.respond = in_turn(failure)
    with pytest.raises(kind, match=cause) as raised:
        ask(provider, meter)
    assert (type(raised.value), meter.settled) == (kind, [NOTHING])


@pytest.mark.parametrize(
    ("reply", "kind", "cause"),
    [
        (Stop("max_tokens", '{"facts": [{"text": "Fr'), TooLongError, "cut off"),
        (Stop("model_context_window_exceeded", FACTS), TooLongError, "context|cut off"),
        (Stop("refusal", FACTS), BadReplyError, "refused"),
        (Stop("tool_use", FACTS), BadReplyError, "without an answer"),
        ("", BadReplyError, "empty"),
        ("<html>Hello</html>", BadReplyError, "not valid JSON"),
        ({"facts": FACTS["facts"] * 4}, BadReplyError, "wrong shape"),
    ],
)
def test_a_bad_reply_is_paid_for_and_not_retried(provider, model, meter, reply, kind, cause):
    model.respond = in_turn(reply)
    with pytest.raises(kind, match=cause) as raised:
        ask(provider, meter)
    [request] = model.requests
    assert (type(raised.value), meter.settled) == (kind, [billed(request)])


@pytest.mark.parametrize(
    "body",
    [Body(), *(Body(text, content_type="application/json") for text in ("", "{}", "[1]", "null", "{"))],
)
def test_a_response_that_is_no_completion_is_a_bad_reply_and_fails_a_probe(provider, model, meter, body):
    model.respond = in_turn(body)
    with pytest.raises(BadReplyError, match="not a model's reply"):
        ask(provider, meter)
    assert meter.settled == [Usage(meter.estimates[0], 0)]
    with pytest.raises(ModelUnavailableError):
        provider.probe(meter)


def test_a_timeout_costs_the_estimate_and_is_not_retried(connect, model, meter):
    model.respond = in_turn(Hang())
    with pytest.raises(ModelUnavailableError, match="in time"):
        ask(connect(timeout=0.1), meter)
    assert meter.settled == [Usage(meter.estimates[0], 0)]


def test_a_refused_connection_is_retried_and_costs_nothing(connect, meter):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(ModelUnavailableError, match="could not be reached"):
            ask(connect(base_url=f"http://127.0.0.1:{unlistening.getsockname()[1]}"), meter)
    assert meter.settled == [NOTHING] * 3


@pytest.mark.parametrize(
    "reply",
    [
        Status(400, PRIVATE, code=PRIVATE),
        Body(PRIVATE, status=503),
        Body(PRIVATE),
        Stop(PRIVATE, PRIVATE),
        {"facts": PRIVATE},
        f'{{"facts": "{PRIVATE}',
    ],
)
def test_an_error_quotes_no_prompt_reply_or_error_body(provider, model, reply):
    model.respond = in_turn(reply)
    with pytest.raises(ModelError) as raised:
        ask(provider)
    assert "Wei" not in "".join(traceback.format_exception(raised.value))


def test_a_probe_is_one_tiny_metered_request(provider, model, meter):
    provider.probe(meter)
    [request] = model.requests
    assert request.is_probe
    assert meter.settled == [billed(request)]
    assert request.input_tokens + request.output_tokens < 20


@pytest.mark.parametrize("status", [400, 401, 429, 503])
def test_any_failure_of_a_probe_means_unavailable(provider, model, meter, status):
    model.respond = in_turn(Status(status))
    with pytest.raises(ModelUnavailableError):
        provider.probe(meter)
    assert len(model.requests) == 1


def test_threads_share_a_provider_and_each_gets_its_own_reply(provider, model):
    all_arrived = threading.Barrier(4, timeout=30)

    def echo(request):
        all_arrived.wait()
        return {"facts": [{"text": request.user, "kind": "fact"}]}

    model.respond = echo
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda user: ask(provider, prompt=Prompt("Echo.", user)), "abcd")
        assert [reply.facts[0].text for reply in replies] == list("abcd")


@pytest.mark.parametrize("suffix", ["/", "/v1", "/v1/"])
def test_the_base_url_may_end_in_v1(connect, model, suffix):
    assert ask(connect(base_url=model.url + suffix)) == Facts(**FACTS)


def test_a_base_url_without_a_scheme_is_refused_at_once(connect):
    with pytest.raises(ValueError, match="http://"):
        connect(base_url="model-server/v1")


def test_importing_the_providers_loads_no_model_sdk():
    code = "import sys; from afterwit.llm.providers import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "afterwit.llm.providers.claude" in loaded
    assert "anthropic" not in loaded
