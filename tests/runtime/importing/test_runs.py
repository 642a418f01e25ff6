import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit import EpisodeIn, Scope
from afterwit.runtime.importing import runs
from afterwit.runtime.importing.entries import BadLine, Run
from afterwit.runtime.importing.fields import FieldNames
from afterwit.runtime.importing.source import Options, open_source
from tests.public_data import public_data
from tests.runtime.importing.support import source_of

CHAT = [{"role": "user", "content": "Refund order 7"}, {"role": "assistant", "content": "Done."}]
CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "refund", "arguments": "{}"}}]}


def read(record, agent="bot", **names):
    """The line's episode, or the reason why it has none."""
    [entry] = runs.read(source_of(json.dumps(record), agent, names=FieldNames(**names)))
    return entry.episode if isinstance(entry, Run) else entry.reason


def test_an_episode_arrives_as_written_but_for_the_named_agent():
    episode = EpisodeIn(
        scope=Scope(agent_id="old", user_id="ines"),
        idempotency_key="turn-1",
        messages=[*CHAT, {"role": "tool", "content": "ok"}],
        tool_calls=[{"name": "refund", "error": "late"}],
        outcome="failure",
        metadata={"history": CHAT},
        occurred_at="2024-03-01T09:00Z",
    )
    imported = read(episode.model_dump(mode="json"))
    assert imported == episode.model_copy(update={"scope": Scope(agent_id="bot", user_id="ines")})


def test_an_episode_with_openai_messages_loses_neither_its_fields_nor_its_calls():
    episode = read({"messages": [*CHAT, CALL], "outcome": "failure", "session_id": "s1"})
    assert (episode.outcome, episode.session_id, episode.tool_calls[0].name) == ("failure", "s1", "refund")


@pytest.mark.parametrize(
    "record",
    [CHAT, {"messages": CHAT}, {"traj": CHAT, "task": {"id": 3}}, {"log": {"chat": CHAT}, "tags": []}],
)
def test_the_one_list_of_messages_is_found(record):
    assert [message.model_dump() for message in read(record).messages] == CHAT


def test_two_lists_of_messages_need_a_choice_and_are_two_runs():
    record = {"chosen": CHAT, "rejected": CHAT[:1]}
    assert read(record) == "has messages in `chosen`, `rejected`; choose one with --messages-field"
    assert (
        read(record, messages="chosen").idempotency_key != read(record, messages="rejected").idempotency_key
    )


def test_fields_are_named_by_dotted_paths():
    record = {"steps": [{"chat": CHAT}], "eval": {"task.score": 0.5}, "who": {"id": 42}}
    episode = read(record, messages="steps.0.chat", reward="eval.task.score", user="who.id")
    assert (len(episode.messages), episode.outcome, episode.scope.user_id) == (2, "partial", "42")


@pytest.mark.parametrize("option", ["messages", "reward", "user"])
def test_a_named_field_that_is_absent_is_reported_with_those_present(option):
    assert read({"traj": CHAT, "n": 1}, **{option: "n.x"}) == "has no field `n.x`; its fields are `traj`, `n`"


def test_a_runs_user_is_kept_without_being_asked_for():
    assert read({"traj": CHAT, "user_id": "ines"}).scope.user_id == "ines"
    assert read({"task": "Refund", "outcome": "success", "user": "omar"}).scope.user_id == "omar"
    assert read({"traj": CHAT, "user_id": "", "user": {"id": "ines"}}).scope.user_id == "ines"
    assert "--user-field" in read({"traj": CHAT, "user": {"name": "Ines"}})


@pytest.mark.parametrize(
    ("reward", "outcome"),
    [
        (1, "success"),
        (1.0, "success"),
        (True, "success"),
        (0, "failure"),
        (False, "failure"),
        (0.3, "partial"),
        (None, "unknown"),
    ],
)
def test_a_reward_becomes_an_outcome(reward, outcome):
    assert read({"messages": CHAT, "reward": reward}).outcome == outcome


@pytest.mark.parametrize("reward", [-1, 5, "1", [1], float("nan")])
def test_any_other_reward_is_a_bad_line(reward):
    assert "a reward is true, false or a number from 0 to 1" in read({"messages": CHAT, "reward": reward})


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({}, "is neither an episode nor a conversation; it is empty"),
        ({"prompt": "Hi", "reward": 1}, "its fields are `prompt`, `reward`"),
        ({"task": "Refund", "conversations": [{"from": "human", "value": "Hi"}]}, "is neither"),
        ({"error": "rate limited"}, "is neither"),
        ({"messages": [], "outcome": "success"}, "is neither"),
        ({"messages": [{"role": "system", "content": "Be brief."}]}, "nothing to learn from in `messages`"),
        ({"task": "Refund", "outcome": "won"}, "outcome: Input should be"),
        ({"messages": CHAT, "task": {"id": 3}}, "--messages-field messages"),
        ("Hello", "is not a JSON object"),
    ],
)
def test_a_line_that_holds_no_run_is_reported_not_stored(record, reason):
    assert reason in read(record)


def test_a_key_follows_the_lines_content_and_agent_not_its_spelling():
    def key(record, **options):
        return read(record, **options).idempotency_key

    first = key({"traj": CHAT, "trial": 1})
    assert first == key({"trial": 1.0, "traj": CHAT}) == key({"traj": CHAT, "trial": 1}, messages="traj")
    assert len({first, key({"traj": CHAT, "trial": 2}), key({"traj": CHAT, "trial": 1}, agent="other")}) == 3


NAMES = st.sampled_from(
    [
        "messages",
        "role",
        "content",
        "tool_calls",
        "function",
        "name",
        "arguments",
        "type",
        "text",
        "id",
        "reward",
        "user",
        "scope",
        "task",
        "tool",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | NAMES | st.just("\0\ud83d"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=12,
)
MESSAGES = st.builds(
    lambda role, rest: rest | {"role": role}, NAMES, st.dictionaries(NAMES, VALUES, max_size=3)
)


@given(
    VALUES
    | st.builds(
        lambda chat, rest: rest | {"messages": chat}, st.lists(MESSAGES), st.dictionaries(NAMES, VALUES)
    )
)
def test_any_json_is_either_a_run_that_can_be_sent_or_a_bad_line(value):
    [entry] = runs.read(source_of(json.dumps([value] if isinstance(value, list) else value)))
    assert isinstance(entry, BadLine) or EpisodeIn.model_validate_json(entry.episode.model_dump_json())


def test_real_airline_runs_are_read_whole_with_no_options():
    with open_source(public_data("tau-bench-airline") / "gpt-4o-airline.jsonl", Options("airline")) as source:
        episodes = [run.episode for run in runs.read(source)]
    assert Counter(episode.outcome for episode in episodes) == {"success": 84, "failure": 116}
    assert len({episode.idempotency_key for episode in episodes}) == 200
    assert Counter(call.result is not None for e in episodes for call in e.tool_calls) == {True: 1164}


def test_an_anthropic_conversation_keeps_its_calls_errors_and_user_but_not_its_thinking():
    calls = [
        {"type": "tool_use", "id": name, "name": name, "input": {"order": 7}} for name in ("find", "pay")
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "pay", "content": "Declined", "is_error": True},
        {"type": "tool_result", "tool_use_id": "find", "content": [{"type": "text", "text": "Found"}]},
    ]
    messages = [
        {"role": "user", "content": [{"type": "image", "source": {}}, {"type": "text", "text": "Refund"}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, *calls]},
        {"role": "user", "content": [*results, {"type": "text", "text": "Stop"}]},
    ]
    episode = read({"system": "Be brief.", "messages": messages, "metadata": {"user_id": "ines"}})
    assert [message.content for message in episode.messages] == ["[image]\nRefund", "Stop"]
    assert [(call.name, call.arguments, call.result, call.error) for call in episode.tool_calls] == [
        ("find", {"order": 7}, "Found", None),
        ("pay", {"order": 7}, None, "Declined"),
    ]
    assert episode.scope.user_id == "ines"


def test_a_conversation_keeps_its_time():
    for record in {"created": 1709283600}, {"timestamp": "1 March 2024 09:00"}:
        assert read({"messages": CHAT} | record).occurred_at.isoformat() == "2024-03-01T09:00:00+00:00"
    assert "--date-order" in read({"messages": CHAT, "at": "03/04/2024"}, time="at")


def test_a_time_spelled_another_way_is_the_same_run():
    spellings = "2024-03-25T09:00Z", "2024-03-25 14:30+0530", "25.03.2024 09:00"
    assert len({read({"messages": CHAT, "created_at": time}).idempotency_key for time in spellings}) == 1
