from afterwit.runtime.importing import exports
from tests.runtime.importing.support import json_lines, source_of

RUN = {"episode_id": "ep_1", "messages": [], "tool_calls": [], "created_at": "2024-03-01T09:00Z"}


def test_a_run_keeps_its_time_and_its_key_and_only_a_firm_reward_is_an_outcome():
    text = json_lines(*(RUN | {"reward": 0, "reward_strength": each} for each in ("strong", "weak")))
    firm, weak = (run.episode for run in exports.read(source_of(text)))
    assert (firm.outcome, weak.outcome) == ("failure", "unknown")
    assert firm.occurred_at.isoformat() == "2024-03-01T09:00:00+00:00"
    assert firm.idempotency_key == weak.idempotency_key
