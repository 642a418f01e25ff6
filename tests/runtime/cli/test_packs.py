import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from afterwit.runtime.packs.folders import replacing, write_files
from tests.api.packs_support import CLOSING, HANDBOOK, configure, files, give_feedback, run
from tests.api.support import recalled, served
from tests.api.test_packs import CHARGES, UNSEEN
from tests.learning.packs.test_files import PACK
from tests.runtime.cli.conftest import Cli


def contents(folder):
    return {
        each.relative_to(folder).as_posix(): each.read_text() for each in folder.rglob("*") if each.is_file()
    }


@pytest.fixture(scope="module")
def exported(server, tmp_path_factory):
    """An agent that has learned from 15 labels in one cycle, and its export."""
    tenant, file = server.new_tenant(), tmp_path_factory.mktemp("export") / "events.jsonl"
    with tenant.http:
        configure(tenant, paused=True)
        tenant.author("cards", "Use when a payment card is lost.", "Block the card.")
        tenant.author("ledger", "Use for ledger reconciliation.", "Reverse the second entry.")
        for text in (*CLOSING, HANDBOOK):
            tenant.remember(text)
        for query in CHARGES:
            tenant.feedback(run(tenant, query, skills_loaded=["ledger"]), 1)
        configure(tenant, paused=False)
        tenant.learn()
        cli = Cli(AFTERWIT_HOME=str(file.parent), AFTERWIT_URL=server.url, AFTERWIT_API_KEY=tenant.key)
        assert cli.json("events", "export", file)["events"] == 20
        yield tenant, cli, file


def test_a_pack_is_listed_compared_written_rolled_back_and_activated_again(
    cli, offline_cli, tenant, tmp_path
):
    for text in CLOSING:
        tenant.remember(text)
    give_feedback(tenant)
    merged, folder = tenant.learn()["active_pack"], tmp_path / "packs" / "good"
    first = cli.json("packs")[-1]["pack_id"]
    assert "1 merge" in cli.output("packs")
    assert "they say the same" in cli.output("packs", "show")
    assert "+ merge mem_" in cli.output("packs", "diff", first)

    cli.output("packs", "write", first, folder)
    cli.output("packs", "write", "active", folder)
    assert contents(folder) == files(tenant)
    assert list(folder.parent.iterdir()) == [folder]
    assert offline_cli.json("packs", "validate", folder)["pack_id"] == merged

    assert first in cli.output("packs", "rollback", first)
    assert len(recalled(tenant, CLOSING[0])) == 2
    assert cli.json("packs", "activate", folder)["status"] == "active"
    assert len(recalled(tenant, CLOSING[0])) == 1
    assert "was built for" in cli.failure("packs", "activate", folder, "--agent", "other")


def test_a_folder_is_activated_for_its_own_agent_unless_another_is_named(cli, tenant, tmp_path):
    cli.output("packs", "--agent", "bot", "write", "active", tmp_path / "pack")

    assert cli.json("packs", "activate", tmp_path / "pack")["agent_id"] == "bot"
    assert "was built for" in cli.failure("packs", "--agent", "default", "activate", tmp_path / "pack")


@pytest.mark.parametrize("command", ["validate", "activate"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda file: file.write_bytes(b"\xff"), lambda file: file.write_text("{}")]
)
def test_a_damaged_folder_is_refused_with_the_files_name(offline_cli, tmp_path, command, damage):
    write_files(tmp_path, PACK.files)
    damage(tmp_path / "router/model.json")

    assert "router/model.json" in offline_cli.failure("packs", command, tmp_path)


@pytest.mark.parametrize(
    "own", [{"notes.txt": "mine"}, {"manifest.json": "{}"}, {**PACK.files, "notes.txt": "mine"}]
)
def test_a_folder_that_is_not_only_a_pack_is_never_replaced(cli, tmp_path, own):
    write_files(tmp_path / "out", own)

    assert "something other than a pack" in cli.failure("packs", "write", "active", tmp_path / "out")
    assert contents(tmp_path / "out") == own


def test_a_write_that_fails_leaves_the_earlier_pack_whole(tmp_path):
    write_files(tmp_path / "out", PACK.files)

    with pytest.raises(FileExistsError), replacing(tmp_path / "out") as new:
        write_files(new, {"graph.json": "{}", "graph.json/below-a-file": "{}"})

    assert contents(tmp_path) == {f"out/{name}": text for name, text in PACK.files.items()}


def test_an_export_builds_the_workers_pack_byte_for_byte_in_another_process(exported, tmp_path):
    tenant, cli, file = exported
    shuffled = tmp_path / "shuffled.jsonl"
    shuffled.write_text("".join(reversed(file.read_text().splitlines(keepends=True))))
    command = [
        sys.executable,
        "-P",
        "-m",
        "afterwit.runtime",
        "packs",
        "build",
        shuffled,
        "--out",
        tmp_path / "out",
    ]

    subprocess.run(
        command, env=os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}, check=True, cwd=tmp_path
    )

    assert contents(tmp_path / "out") == files(tenant)
    cli.output("packs", "rollback")
    assert served(tenant, UNSEEN)[:1] != ["ledger"]
    cli.output("packs", "activate", tmp_path / "out")
    assert served(tenant, UNSEEN)[0] == "ledger"


def test_a_slice_has_its_own_labels_and_a_bundle_accumulates_them(exported, offline_cli, tmp_path):
    build = ("packs", "build", exported[2], "--slice-size", 6, "--out", tmp_path / "out")
    assert offline_cli.json(*build, "--slice", 3)["label_counts"]["human"] == 3
    assert "only 3 slices" in offline_cli.failure(*build, "--slice", 4)

    bundle = offline_cli.json(*build, "--bundle")

    manifests = [
        offline_cli.json("packs", "validate", tmp_path / "out" / name) for name in ("001", "002", "003")
    ]
    assert [each["pack_id"] for each in manifests] == [each["pack_id"] for each in bundle["packs"]]
    assert [each["handoff"] for each in manifests] == ["init_priors", "learned_router", "learned_router"]
    assert json.loads((tmp_path / "out/bundle.json").read_text()) == bundle
    assert bundle["bundle_digest"] in offline_cli.output(*build, "--bundle")


LABEL = {"type": "label", "id": "a", "at": "2026-01-01T00:00:00Z", "query": "", "skills": [], "reward": 1}
DAMAGED_VECTOR = json.dumps(LABEL | {"source": "self", "witness": "a", "vector": "?"})


@pytest.mark.parametrize(
    "line", [DAMAGED_VECTOR, '{"type": "label"', '{"type": "label"}', '{"task": "an episode"}']
)
def test_a_bad_line_of_an_export_is_named_and_nothing_is_built(offline_cli, tmp_path, line):
    (tmp_path / "events.jsonl").write_text(f"\n{line}\n")

    assert "line 2 " in offline_cli.failure(
        "packs", "build", tmp_path / "events.jsonl", "--out", tmp_path / "out"
    )
    assert not (tmp_path / "out").exists()


def test_an_export_that_fails_leaves_the_earlier_file(cli, offline_cli, tmp_path):
    file = tmp_path / "events.jsonl"
    file.write_text("earlier")

    assert "afterwit serve" in offline_cli.failure("events", "export", file)
    assert "does not accept" in cli.with_key("aw_unknown").failure("events", "export", file)
    assert contents(tmp_path) == {"events.jsonl": "earlier"}


def test_guidance_is_added_listed_and_withdrawn(cli, tenant):
    artifact = cli.json("teach", "add", CLOSING[0])
    assert CLOSING[0] in cli.output("teach", "list")
    assert recalled(tenant, CLOSING[1]) == [CLOSING[0]]

    cli.output("teach", "withdraw", artifact["id"])

    assert (cli.json("teach", "list"), recalled(tenant, CLOSING[1])) == ([], [])
    assert "block_id" in cli.failure("teach", "add", "--kind", "suppression")


def test_settings_change_only_what_is_named_and_status_shows_a_pause(cli):
    cli.output("settings", "--set", "merge_cap=0")
    cli.output("settings", "--set", "paused=true", "--set", "reshape_after_feedback=5")

    settings = cli.json("settings")

    assert [settings[name] for name in ("merge_cap", "paused", "reshape_after_feedback", "split_cap")] == [
        0,
        True,
        5,
        1,
    ]
    assert "paused" in cli.output("status", "--agent", "default")
    assert "merge_cap" in cli.failure("settings", "--set", "merge_cap=2")
    assert "prune_cap" in cli.failure("settings", "--set", "cap=1")


def test_status_gives_the_active_pack_the_hand_off_and_the_last_decision(exported):
    tenant, cli, _ = exported
    runtime = tenant.runtime()

    shown = cli.output("status", "--agent", "default")

    assert all(each in shown for each in (runtime["active_pack"], "learned_router", "held-out labels"))
