import json

from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.excerpt import clip, excerpt
from afterwit.learning.run import Run
from afterwit.models import Message, ToolCall

texts = st.builds(
    lambda piece, times: piece * times,
    st.sampled_from(["ok", "so it goes ", "an error ", "No, use depot B. ", '"\n', "日本語"]),
    st.sampled_from([0, 1, 5, 200]),
)
messages = st.builds(Message, role=st.sampled_from(["user", "assistant", "system"]), content=texts)
calls = st.builds(
    ToolCall, name=st.sampled_from("ab"), arguments=texts, result=texts, error=st.none() | texts
)
runs = st.builds(
    lambda said, called, times: Run(messages=said * times, tool_calls=called * times),
    st.lists(messages, max_size=6),
    st.lists(calls, max_size=6),
    st.sampled_from([1, 30]),
)
budgets = st.integers(500, 20_000)


@given(st.text() | texts, st.integers(0, 300))
def test_clipped_text_is_within_its_limit_and_unchanged_if_it_fits(text, limit):
    clipped = clip(text, limit)

    assert len(clipped) <= limit
    assert clipped == text or len(text) > limit


@given(st.integers(0, 5000), st.integers(0, 5000), st.integers(300, 2000))
def test_clipping_keeps_the_start_the_end_and_an_error_wherever_it_is(before, after, limit):
    clipped = clip(f"Start {'x' * before} Error: no disk {'y' * after} end", limit)

    assert clipped.startswith("Start")
    assert clipped.endswith("end")
    assert "Error: no disk" in clipped


@given(runs, budgets)
def test_an_excerpt_is_within_its_budget_and_accounts_for_every_part(run, budget):
    shown = excerpt(run, budget)

    assert len(json.dumps(shown, ensure_ascii=False)) <= budget + 100
    for name, parts in (("messages", run.dialogue), ("tool_calls", run.tool_calls)):
        assert sum(item.get("left_out", 1) for item in shown[name]) == len(parts)


@given(runs, budgets)
def test_the_last_failed_call_is_always_shown(run, budget):
    run.tool_calls.append(ToolCall(name="ship", error="no depot"))

    assert excerpt(run, budget)["tool_calls"][-1] == {"tool": "ship", "error": "no depot"}


@given(st.integers(1, 1800))
def test_a_run_that_fits_is_shown_whole(length):
    run = Run(messages=[Message(role="user", content="Hi"), Message(role="assistant", content="x" * length)])

    assert excerpt(run, 2000)["messages"] == [{"user": "Hi"}, {"agent": "x" * length}]
