import pytest

from tests.api.support import told

FILES = {
    "active-tasks.md": "- Migrate billing; see [[billing]]\n",
    "USER.md": "Ines is allergic to peanuts.\n",
    "notes/billing.md": "# Invoices\nInvoices are sent on the third of the month. [Old](../../old.md)\n",
    "garden.md": "The roses are watered on Sundays.\n",
}


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "workspace"
    (root / "notes").mkdir(parents=True)
    for path, text in FILES.items():
        (root / path).write_text(text)
    return root


def test_a_dry_run_shows_the_layers_with_no_server(offline_cli, folder):
    command = ("init", folder, "--agent", "bot", "--user", "ines", "--dry-run")

    _, *rows, skipped = offline_cli.output(*command).splitlines()

    assert [(*row.split()[:4], row.split()[-1]) for row in rows] == [
        ("active-tasks.md", "anchor", "working_set", "task", "everyone"),
        ("USER.md", "anchor", "anchor", "rule", "ines"),
        ("notes/billing.md", "working_set", "note", "file", "everyone"),
        ("garden.md", "passive", "note", "file", "everyone"),
    ]
    assert skipped == "Skipped the link from notes/billing.md to ../../old.md: it leads out of the folder."
    assert offline_cli.json(*command)["working_set"][0]["linked_from"] == ["active-tasks.md"]


def test_every_layer_is_loaded_in_turn_and_can_be_recalled(cli, tenant, folder):
    result = cli.run("init", folder, "--agent", "team/bot")

    assert result.stderr.splitlines() == [
        "Loading: 1 of 3 files (anchor)",
        "Loading: 2 of 3 files (working_set)",
        "Loading: 3 of 3 files (passive)",
    ]
    assert "Skipped USER.md: it is private; pass --user or --share-private." in result.stdout
    assert "Sundays" in told(tenant, "when are the roses watered", agent="team/bot")
    assert "peanuts" not in " ".join(tenant.memories(agent_id="team/bot"))


def test_a_second_run_takes_in_only_what_changed(cli, tenant, folder):
    cli.output("init", folder, "--agent", "default")
    (folder / "active-tasks.md").write_text(FILES["active-tasks.md"], encoding="utf-8-sig", newline="\r\n")
    (folder / "notes/billing.md").unlink()
    (folder / "garden.md").write_text("Text", encoding="utf-16")

    output = cli.output("init", folder, "--agent", "default")

    assert output.startswith("Files for default: 0 added, 0 changed, 1 unchanged, 1 removed.\n")
    assert "Skipped garden.md: it is not UTF-8 text" in output
    assert sorted(each.split()[0] for each in tenant.memories()) == ["active-tasks.md", "garden.md"]


@pytest.mark.parametrize(("options", "knowing"), [(["--user", "ines"], ["ines"]), ([], [])])
def test_private_files_stop_being_shared_when_the_choice_changes(cli, tenant, folder, options, knowing):
    def who_knows():
        users = ("ines", "omar", None)
        return [user for user in users if "peanuts" in told(tenant, "what is Ines allergic to", user=user)]

    cli.output("init", folder, "--agent", "default", "--share-private")
    assert who_knows() == ["ines", "omar", None]

    cli.output("init", folder, "--agent", "default", *options)
    assert who_knows() == knowing


def test_a_wrong_folder_is_refused_before_anything_is_sent(offline_cli, folder):
    assert "No such file" in offline_cli.failure("init", folder / "missing", "--agent", "bot")
    assert "Not a directory" in offline_cli.failure("init", folder / "USER.md", "--agent", "bot")
