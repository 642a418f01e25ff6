import pytest

from afterwit.runtime.importing import exports
from afterwit.runtime.importing.entries import BadLine, FileError
from tests.runtime.importing.support import json_lines, source_of

RUN = {"episode_id": "ep_1", "messages": [], "tool_calls": [], "created_at": "2024-03-01T09:00Z"}


def test_a_run_keeps_its_time_and_its_key_and_only_a_firm_reward_is_an_outcome():
    text = json_lines(*(RUN | {"reward": 0, "reward_strength": each} for each in ("strong", "weak")))
    firm, weak = (run.episode for run in exports.read(source_of(text, is_shared=True)))
    assert (firm.outcome, weak.outcome) == ("failure", "unknown")
    assert firm.occurred_at.isoformat() == "2024-03-01T09:00:00+00:00"
    assert firm.idempotency_key == weak.idempotency_key


def test_a_run_that_does_not_say_whose_it_is_never_becomes_everyones_unasked():
    unowned = RUN | {"reward_strength": "weak"}
    with pytest.raises(FileError, match="--user ID for one user, or --shared"):
        exports.read(source_of(json_lines(unowned)))
    [run] = exports.read(source_of(json_lines(unowned), user_id="ines"))
    assert run.episode.scope.user_id == "ines"
    nobodys, bad = exports.read(source_of(json_lines(unowned | {"user_id": None}, unowned)))
    assert (nobodys.episode.scope.user_id, type(bad)) == (None, BadLine)
