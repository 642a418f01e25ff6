import json
import os
import re
from collections import Counter

import pytest

from afterwit.learning.skill_document import rule_id
from afterwit.models import ChangeSource, OpType, Section
from afterwit.service.skills import changes
from afterwit.store import scopes
from afterwit.store.changesets import StoredChangeset
from afterwit.store.records import Op, StoredRule
from afterwit.store.scopes import ScopeKey
from tests.api.test_skill_import import document, imported
from tests.public_data import public_data


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def unversioned(path):
    return re.sub(r'(?m)^ +"?version"?: .*\n|"version": "2", ', "", path.read_text()).splitlines()


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): (path.read_bytes(), os.access(path, os.X_OK)) for path in files}


@pytest.mark.parametrize("publisher", ["anthropics", "hermes", "openclaw"])
def test_published_skills_come_back_byte_for_byte_and_a_rule_adds_only_itself(
    cli, services, tenant, tmp_path, publisher
):
    source = public_data("skills") / publisher
    folders = [path.parent for path in source.glob("*/SKILL.md")]
    assert cli.output("skills", "import", source) == f"{len(folders)} imported.\n"
    cli.output("skills", "export", tmp_path / "before")
    rule = StoredRule(rule_id("learned"), Section.pitfalls, "Quote the policy.", pattern="pat")
    with services.core.database.transaction(tenant.id) as tx:
        revision = scopes.advance_one(tx, ScopeKey("default"))
        for folder in folders:
            draft = StoredChangeset(
                "default", folder.name, (Op(OpType.add, rule),), ChangeSource.reflection, ""
            )
            changes.submit(services.core, tx, draft, revision)
    cli.output("skills", "export", tmp_path / "after")

    for folder in folders:
        assert tree(tmp_path / "before" / folder.name) == tree(folder)
        old, new = (unversioned(each / "SKILL.md") for each in (folder, tmp_path / "after" / folder.name))
        remaining = iter(new)
        assert all(line in remaining for line in old)
        [added] = (Counter(new) - Counter(old)).keys() - {"", "## Pitfalls", "metadata:"}
        assert added.endswith(f" Quote the policy. <!-- {rule.id} -->")


def test_a_skills_folder_comes_back_with_binary_and_executable_files(cli, tmp_path):
    folder = write(tmp_path / "in/refunds/SKILL.md", document().replace("\n", "\r\n")).parent
    write(folder / "scripts/run.sh", "#!/bin/sh\n").chmod(0o755)
    write(folder / "assets/é.bin", bytes(range(256)))
    write(folder / "examples/SKILL.md", "An example")
    expected = tree(folder)
    write(folder / ".env", "A=1")

    cli.output("skills", "import", folder)
    cli.output("skills", "export", tmp_path / "out")

    assert tree(tmp_path / "out/refunds") == expected
    assert cli.output("skills", "import", tmp_path / "out") == "1 unchanged.\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_imports_like_a_clean_one(cli, tenant, tmp_path, encoding):
    text = document("- Say “merci”.\n").replace("\n", "\r\n")

    cli.output("skills", "import", write(tmp_path / "SKILL.md", text.encode(encoding)))

    assert tenant.rules() == ["Say “merci”."]


def test_each_unreadable_skill_is_reported_and_the_others_import(cli, tenant, tmp_path):
    root = tmp_path / "in"
    write(root / "a/SKILL.md", "---\nname: aa\ndescription: [open\n---\n")
    write(root / "b/SKILL.md", document("- Café", "bb").encode("cp1252"))
    write(root / "c/deep/SKILL.md", document())
    write(root / "d/SKILL.md", document("- Another"))
    write(root / "e/SKILL.md", document(name="ee")).with_name("link").symlink_to(
        write(tmp_path / "private", "x")
    )
    write(root / "f/SKILL.md", document(name="ff")).with_name("big").write_bytes(bytes(2_500_001))
    (root / "loop").symlink_to(root)

    result = cli.run("skills", "import", root, tmp_path / "absent", "--json")

    assert result.exit_code == 1
    assert [(each["status"], each["line"]) for each in json.loads(result.stdout)] == [
        ("refused", 3), ("refused", 5), ("imported", None), *[("refused", None)] * 4,
    ]  # fmt: skip
    reasons = [
        "a/SKILL.md:3: the front",
        "UTF-8",
        "would replace it",
        "through a link",
        "2,500,000",
        "No such file",
    ]
    for reason, line in zip(reasons, result.stderr.splitlines(), strict=True):
        assert reason in line
    assert tenant.rules() == ["Verify identity."]


def test_an_export_updates_its_own_files_and_spares_all_others(cli, tenant, tmp_path):
    out = tmp_path / "out"
    imported(tenant, document())
    cli.output("skills", "export", out)
    notes = write(out / "refunds/notes.txt", "Mine")
    imported(tenant, document("- Be brief."))
    cli.output("skills", "export", out)
    assert (out / "refunds/SKILL.md").read_text() == document("- Be brief.")

    edited = write(out / "refunds/SKILL.md", "Edited here")
    assert "--force" in cli.run("skills", "export", out).stderr
    assert edited.read_text() == "Edited here"

    cli.output("skills", "export", out, "refunds", "--force")
    assert (edited.read_text(), notes.read_text()) == (document("- Be brief."), "Mine")


def test_an_export_does_not_follow_a_link_out_of_the_skills_folder(cli, tenant, tmp_path):
    imported(tenant, document(), {"scripts/run.sh": b"new"})
    elsewhere = write(tmp_path / "elsewhere/run.sh", "old")
    (tmp_path / "out/refunds").mkdir(parents=True)
    (tmp_path / "out/refunds/scripts").symlink_to(elsewhere.parent)

    assert "through a link" in cli.run("skills", "export", tmp_path / "out", "--force").stderr
    assert elsewhere.read_text() == "old"


def test_a_skill_is_managed_by_its_name(cli, tenant):
    imported(tenant, document())
    imported(tenant, document("- Be brief.\n"))

    assert "+- Be brief." in cli.output("skills", "diff", "refunds")
    assert cli.json("skills", "rollback", "refunds", 1) == {"version": 3}
    assert cli.json("skills", "diff", "refunds", 1, 3)["diff"] == ""
    assert "rollback:v1" in cli.output("skills", "versions", "refunds")
    for command, key, value in [
        ("pin", "pinned", True),
        ("unpin", "pinned", False),
        ("archive", "status", "archived"),
        ("restore", "status", "active"),
    ]:
        assert cli.json("skills", command, "refunds") == {key: value}
        assert tenant.get("/v1/skills/refunds")[key] == value
    assert cli.run("skills", "delete", "refunds").exit_code == 1
    assert cli.output("skills", "delete", "refunds", "--yes") == "Deleted.\n"
    assert tenant.get("/v1/skills") == []


def test_a_command_for_one_agent_leaves_the_tenants_skill_alone(cli, tenant):
    imported(tenant, document(), agent="*")

    assert "--agent '*'" in cli.failure("skills", "delete", "refunds", "--yes")
    assert cli.output("skills", "--agent", "*", "archive", "refunds") == "Archived.\n"
