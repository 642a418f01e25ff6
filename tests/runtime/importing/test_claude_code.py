from datetime import UTC, datetime, timedelta

import pytest

from afterwit.runtime.importing import claude_code
from afterwit.runtime.importing.entries import Remark, Run
from tests.public_data import public_data
from tests.runtime.importing.support import json_lines, source_of

CALL = [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}]
RESULT = [
    {"type": "tool_result", "tool_use_id": "t1", "content": "ok<system-reminder>Psst</system-reminder>"}
]


def said(role, content, **extra):
    place = {"uuid": f"{role}:{content}", "parentUuid": None, "sessionId": "s1"}
    message = {"role": role, "content": content}
    return {"type": role, "timestamp": "2024-03-01T09:00Z", "message": message} | place | extra


def read(*records):
    return list(claude_code.read(source_of(json_lines(*records))))


def dialogues(*records):
    return [[message.content for message in run.episode.messages] for run in read(*records)]


def test_a_turn_is_one_run_with_its_time_and_its_calls_paired():
    [run] = read(
        said("user", "Build it"),
        said("assistant", CALL),
        said("user", RESULT),
        said("assistant", "Built.", timestamp="2024-03-01T09:01Z"),
    )
    episode, [call] = run.episode, run.episode.tool_calls
    assert (call.name, call.arguments, call.result) == ("Bash", {"command": "make"}, "ok")
    assert (episode.task, episode.session_id, episode.duration_ms) == ("Build it", "s1", 60_000)
    assert episode.occurred_at == datetime(2024, 3, 1, 9, tzinfo=UTC)


def test_only_what_the_user_and_the_agent_said_is_kept():
    assert dialogues(
        said("user", "This session is being continued", isCompactSummary=True),
        said("user", "<ide_opened_file>a.py</ide_opened_file>\nFix <b>this</b>"),
        said("user", "Skill text", isMeta=True),
        said("user", "Search the repo", isSidechain=True),
        said("assistant", "Found it", isSidechain=True),
        said("user", "<system-reminder>Be brief</system-reminder>"),
        said("assistant", [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Fixed."}]),
        said("user", "<command-name>/clear</command-name>"),
        said("user", "<local-command-stdout>Cleared</local-command-stdout>"),
        said("user", "<command-name>/review</command-name>\n <command-args>PR 4</command-args>"),
        said("assistant", "Fine."),
    ) == [["Fix <b>this</b>", "Fixed."], ["/review PR 4", "Fine."]]


def test_an_interruption_or_a_failed_request_ends_the_turn():
    interrupted, failed = read(
        said("user", "Build it"),
        said("assistant", CALL),
        said("user", [{"type": "text", "text": "[Request interrupted by user for tool use]"}]),
        said("user", "Test it"),
        said("assistant", "API Error: 529", isApiErrorMessage=True),
    )
    assert (len(interrupted.episode.messages), interrupted.episode.error) == (1, None)
    assert (len(failed.episode.messages), failed.episode.error) == (1, "API Error: 529")


def test_a_transcript_read_while_it_grows_never_gives_half_a_turn():
    now = {"timestamp": datetime.now(UTC).isoformat()}
    records = [
        record | now
        for prompt in ("Build it", "Again")
        for record in (
            said("user", prompt),
            said("assistant", "Let me see."),
            said("assistant", CALL),
            said("user", RESULT),
            said("assistant", "Built."),
            {"type": "system", "subtype": "turn_duration"},
        )
    ]
    whole = read(*records)
    for length in range(len(records) + 1):
        assert [entry for entry in read(*records[:length]) if isinstance(entry, Run)] == whole[: length // 6]
    assert len({run.episode.idempotency_key for run in whole}) == 2


@pytest.mark.parametrize(("hours", "kind"), [(23, Remark), (25, Run)])
def test_a_turn_that_waits_for_a_result_is_left_for_a_day(hours, kind):
    then = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
    [entry] = read(said("user", "Build it"), said("assistant", CALL, timestamp=then))
    assert (type(entry), entry.line) == (kind, 1)


@pytest.mark.parametrize(
    ("name", "calls", "failed"),
    [("claude-code-1.0-css-fix", [17], 1), ("claude-code-2.1-discussion", [2, 0, 0, 0, 0, 0, 0], 0)],
)
def test_real_transcripts_give_a_run_a_prompt(name, calls, failed):
    source = source_of((public_data("agent-logs") / f"{name}.jsonl").read_text())
    episodes = [run.episode for run in claude_code.read(source)]
    made = [call for episode in episodes for call in episode.tool_calls]
    assert [len(episode.tool_calls) for episode in episodes] == calls
    assert sum(bool(call.error) for call in made) == failed
    assert all(call.result or call.error for call in made)
    assert not any("system-reminder" in episode.model_dump_json() for episode in episodes)
