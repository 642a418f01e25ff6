import re

import pytest


def test_an_explained_recall_shows_each_score_by_part_and_the_runs_behind_a_skill(cli, tenant):
    episode_id = tenant.record_failure("Refund order 4411", "Refunds must quote the policy")
    memory_id = tenant.remember("Refunds take five days")
    tenant.learn()

    plain, explained = (cli.output("recall", "refund my order", *flags) for flags in ([], ["--explain"]))

    assert explained.startswith(plain)
    assert f"memory {memory_id}: Refunds take five days" in explained
    assert f"  from {episode_id}" in explained
    scores = re.findall(r"score (\S+): (meaning .*)", explained)
    assert len(scores) == 2
    for score, parts in scores:
        assert sum(map(float, re.findall(r"[+-]\d\.\d+", parts))) == pytest.approx(float(score), abs=0.03)
