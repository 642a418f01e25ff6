def test_curate_replay_and_evolve_reach_the_service(cli, tenant):
    tenant.author("refunds", "Refunding orders", "Quote the policy")
    tenant.record("Refund order 4411")

    assert cli.json("curate") == {"status": "scheduled"}
    assert cli.output("replay", "--limit", 5) == "Learning again from 1 run.\n"
    assert "needs a language model" in cli.failure("skills", "evolve", "refunds")
