from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.model_requests import MESSAGES_VERSION
from tests.scripted_model import API_KEY, Hang, ScriptedModel, in_turn

HEADERS = {"authorization": f"Bearer {API_KEY}", "anthropic-version": MESSAGES_VERSION}
TURN = {"role": "user", "content": "Hello"}


def post(model, headers=HEADERS, **fields):
    body = {"model": "claude-sonnet-5-6", "max_tokens": 100, "messages": [TURN], **fields}
    return httpx.post(f"{model.url}/v1/messages", headers=headers, json=body)


def asking_for(field, count=1):
    properties = {f"field{number}": field for number in range(count)}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"headers": {"x-api-key": API_KEY}}, "no bearer key"),
        ({"headers": HEADERS | {"anthropic-version": "1"}}, "version"),
        ({"temperature": 0}, "unknown fields"),
        ({"thinking": {"type": "disabled"}}, "thinking"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        ({"messages": [TURN, {"role": "assistant", "content": "{"}]}, "prefill"),
        (asking_for({"type": "string", "maxLength": 5}), "unsupported"),
        (asking_for({"type": "array", "minItems": 2}), "minItems"),
        (asking_for({"type": "object"}), "open object"),
        (asking_for({"type": "string"}, count=25), "optional"),
        (asking_for({"type": ["string", "null"]}, count=17), "union"),
    ],
)
def test_a_request_that_the_real_api_rejects_fails_the_test(fields, problem):
    with pytest.raises(AssertionError, match=problem), ScriptedModel(in_turn("Hi")) as model:
        post(model, **fields)


def test_a_wrong_key_is_answered_with_401():
    with ScriptedModel(api_key="another") as model:
        assert post(model).status_code == 401


def test_a_hang_answers_once_it_is_released():
    hang = Hang(then="At last")
    with ThreadPoolExecutor() as pool, ScriptedModel(in_turn(hang)) as model:
        pending = pool.submit(post, model)
        assert hang.reached.wait(30)
        assert not pending.done()
        hang.release()
        assert pending.result().json()["content"][-1]["text"] == "At last"
