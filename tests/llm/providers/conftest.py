from contextlib import ExitStack, closing

import pytest

from afterwit.llm.providers import AnthropicProvider, OpenAICompatibleProvider
from tests.llm.providers.support import FACTS, RecordingMeter
from tests.scripted_model import API_KEY, ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel(lambda request: FACTS) as scripted:
        yield scripted


@pytest.fixture
def meter():
    return RecordingMeter()


@pytest.fixture(params=[AnthropicProvider, OpenAICompatibleProvider])
def provider_class(request):
    return request.param


@pytest.fixture
def connect(provider_class, model):
    defaults = {"base_url": model.url, "api_key": API_KEY, "model": "claude-sonnet-5-6"}
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(provider_class(**defaults | options)))


@pytest.fixture
def provider(connect):
    return connect()
