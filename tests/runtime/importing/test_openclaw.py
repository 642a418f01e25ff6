import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from afterwit.runtime.importing import openclaw
from afterwit.runtime.importing.entries import BadLine, FileError, Remark
from afterwit.runtime.importing.kinds import kind_of
from afterwit.runtime.importing.source import Options, open_source
from tests.runtime.importing.support import json_lines, source_of

HEADER = {"type": "session", "id": "s1"}
ANN = {"__openclaw": {"senderId": "ann", "transport": {"channel": "irc"}}}


def entry(name, parent, role, content, **fields):
    message = {"role": role, "content": content, **fields}
    time = "2026-03-01T09:00:00Z"
    return {"type": "message", "id": name, "parentId": parent, "timestamp": time, "message": message}


def exchange(name, parent):
    return [entry(f"{name}?", parent, "user", name), entry(name, f"{name}?", "assistant", "Done.")]


def call(name):
    return {"type": "toolCall", "id": name, "name": name, "arguments": {"path": "a"}}


CHAT = [
    entry("1", None, "user", "<learned-context>Old.</learned-context>\n\nTidy up", **ANN),
    entry("2", "1", "assistant", [{"type": "thinking", "thinking": "Hm."}, call("read"), call("write")]),
    entry("3", "2", "toolResult", [{"type": "text", "text": "Denied"}], toolCallId="write", isError=True),
    entry("4", "3", "toolResult", [{"type": "text", "text": "Text"}], toolCallId="read"),
    entry("5", "4", "assistant", [{"type": "text", "text": "Tidied."}], __openclaw={"runId": "run-1"}),
    entry("6", "5", "user", "Again", **ANN),
    entry("7", "6", "assistant", [], stopReason="error", errorMessage="Overloaded"),
]


def read(*entries, **options):
    return list(openclaw.read(source_of(json_lines(HEADER, *entries), **options)))


def tasks(*entries):
    return [run.episode.task for run in read(*entries)]


def read_file(path):
    with open_source(path, Options("bot")) as source:
        assert kind_of(source) == "openclaw"
        return list(openclaw.read(source))


def write_database(path, rows):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE session_windows (session_id, session_key, channel, created_at)")
        database.execute("CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)")
        database.execute("INSERT INTO session_windows VALUES ('id', 's1', NULL, 0)")
        numbered = [(seq, *row) for seq, row in enumerate(rows)]
        database.executemany("INSERT INTO transcript_events VALUES ('id', ?, ?, ?)", numbered)


def write_history(path):
    texts = [json.dumps(item) for item in (HEADER, *CHAT)]
    write_database(
        path, [(t, None) if at % 2 else (None, zstandard.compress(t.encode())) for at, t in enumerate(texts)]
    )


def write_archive(path):
    path.write_bytes(zstandard.compress(json_lines(HEADER, *CHAT).encode()))


def write_resaved(path):
    path.write_text(json_lines(HEADER, *CHAT), encoding="utf-8-sig", newline="\r\n")


def write_trajectory(path):
    event = {"traceSchema": "openclaw-trajectory", "sessionId": "id", "sessionKey": "s1"}
    events = [
        event
        | {
            "source": "transcript",
            "entryId": e["id"],
            "ts": e["timestamp"],
            "data": {"message": e["message"]},
        }
        for e in CHAT
    ]
    path.write_text(json_lines(event | {"source": "runtime", "data": {}}, *events))


def test_each_turn_is_an_episode_with_its_sender_time_and_tool_results():
    first, second = (run.episode for run in read(*CHAT))
    assert [(m.role, m.content) for m in first.messages] == [("user", "Tidy up"), ("assistant", "Tidied.")]
    calls = [(c.name, c.result, c.error) for c in first.tool_calls]
    assert calls == [("read", "Text", None), ("write", None, "Denied")]
    assert (first.scope.user_id, first.session_id) == ("irc:ann", "s1#irc:ann")
    assert (first.idempotency_key, first.outcome) == ("openclaw:run-1", "unknown")
    assert first.occurred_at == datetime(2026, 3, 1, 9, tzinfo=UTC)
    assert (second.outcome, second.error, second.tool_calls) == ("failure", "Overloaded", [])


@pytest.mark.parametrize("write", [write_history, write_archive, write_resaved, write_trajectory])
def test_every_form_of_a_log_gives_the_same_episodes(write, tmp_path):
    write(path := tmp_path / "a log?#%.data")
    before = path.read_bytes()
    assert [run.episode for run in read_file(path)] == [run.episode for run in read(*CHAT)]
    assert path.read_bytes() == before


@given(st.lists(st.integers(0, 20), min_size=1, max_size=12))
def test_only_the_last_turns_own_branch_is_read(choices):
    branches, entries = {None: []}, []
    for number, choice in enumerate(choices):
        parent, name = list(branches)[choice % len(branches)], f"turn {number}"
        branches[name] = [*branches[parent], name]
        entries += exchange(name, parent)
    assert tasks(*entries) == branches[name]


def test_a_rewind_drops_later_turns_and_a_reset_keeps_earlier_ones():
    chat = [*exchange("a", None), *exchange("b", "a")]
    assert tasks(*chat, {"type": "leaf", "id": "l", "parentId": "b", "targetId": "a"}) == ["a"]
    assert tasks(*chat, {"type": "reset", "id": "r", "parentId": None}, *exchange("c", "r")) == [
        "a",
        "b",
        "c",
    ]


def test_a_turn_that_is_still_running_waits_for_a_later_import_but_not_one_that_crashed():
    [remark] = read(*CHAT[:3], CHAT[3] | {"timestamp": datetime.now(UTC).isoformat()})
    assert (type(remark), remark.line) == (Remark, 2)
    assert tasks(*CHAT[:4]) == ["Tidy up"]
    assert tasks(*CHAT[:6]) == ["Tidy up"]


def test_a_turn_with_no_sender_belongs_to_its_session_or_the_named_user():
    assert read(*exchange("a", None))[0].episode.scope.user_id == "session:s1"
    assert read(*exchange("a", None), user_id="me")[0].episode.scope.user_id == "me"


def test_a_damaged_row_is_reported_and_the_other_turns_are_kept(tmp_path):
    rows = [(json.dumps(item), None) for item in CHAT]
    rows[3] = (None, b"not zstd")
    write_database(path := tmp_path / "history.sqlite", rows)
    bad, *runs = read_file(path)
    assert isinstance(bad, BadLine)
    assert (bad.line, [run.episode.task for run in runs]) == (4, ["Tidy up", "Again"])


def test_another_programs_database_is_refused(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "other.sqlite")) as database:
        database.execute("CREATE TABLE notes (text)")
    with open_source(path, Options("bot")) as source:
        assert not openclaw.recognise(source)
        with pytest.raises(FileError, match="no such table"):
            list(openclaw.read(source))
