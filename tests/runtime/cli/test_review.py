def test_a_proposal_is_listed_shown_and_approved(cli, tenant):
    cli.output("settings", "--set", "governance_mode=propose_only")
    tenant.record_failure("Refund order 4411", "Refunds must quote the policy")
    tenant.learn()

    [changeset] = cli.json("review")

    assert changeset["id"] in cli.output("review", "--agent", "default")
    assert "+- Refunds must quote the policy" in cli.output("review", "show", changeset["id"])
    assert cli.output("review", "approve", changeset["id"]) == "Applied.\n"
    assert "is `applied`, not `pending`" in cli.failure("review", "reject", changeset["id"])
    assert cli.json("review") == []
