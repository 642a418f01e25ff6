import os
import subprocess
import sys
from datetime import date

import pytest

from afterwit.workspace import Skipped, WorkspaceError, build_working_set
from tests.public_data import public_data

TODAY = date(2026, 3, 20)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "outside.md").write_text("Not for the agent.")
    return tmp_path / "workspace"


def build(root, files, today=TODAY):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return build_working_set(root, today=today)


def paths(files):
    return [file.path for file in files]


def test_tasks_and_todays_notes_lead_the_anchors_in_any_letter_case(root):
    order = ["Active-Tasks.md", "Memory/2026-03-20-call.md", "Memory/2026-03-20.md", "memory.MD", "agents.md"]
    found = build(root, dict.fromkeys([*order, "Memory/2026-03-19.md", "docs/AGENTS.md"], "Text"))

    assert paths(found.anchor) == order
    assert paths(found.passive) == ["Memory/2026-03-19.md", "docs/AGENTS.md"]


@pytest.mark.parametrize(
    ("path", "role", "node_type", "private"),
    [
        ("SOUL.md", "anchor", "rule", False),
        ("User.md", "anchor", "rule", True),
        ("USER.old.md", "note", "file", True),
        ("MEMORY.md", "pointer_index", "pointer", True),
        ("active-tasks.md", "working_set", "task", False),
        ("memory/2026-03-06.md", "recent_memory", "event", True),
        ("memory/2026/2026-03-05.md", "archived_memory", "event", True),
        ("memory/2026-13-45.md", "note", "file", True),
        ("lessons-learned.md", "correction_log", "rule", False),
        ("prefixes.md", "note", "file", False),
        ("docs/user-guide.md", "reference", "file", False),
    ],
)
def test_a_file_is_classed_by_its_path(root, path, role, node_type, private):
    [file] = build(root, {path: "Text"}).files
    assert (file.role, file.node_type, file.private) == (role, node_type, private)


@pytest.mark.parametrize(
    "pointer",
    [
        "[plan](notes/Big%20Plan.md#goals)",
        "[plan](<./notes/big plan.md>)",
        "[plan][p]\n\n[p]: notes/Big%20Plan.md",
        r"[plan](<notes\Big Plan.md>)",
        "[[Big Plan]]",
        "[[notes/big plan#Goals|the plan]]",
    ],
)
def test_a_linked_note_joins_the_working_set(root, pointer):
    found = build(root, {"MEMORY.md": pointer, "notes/Big Plan.md": "Ship.", "other.md": "Text"})

    assert [(f.path, f.depth, f.linked_from) for f in found.working_set] == [
        ("notes/Big Plan.md", 1, ["MEMORY.md"])
    ]
    assert (paths(found.passive), found.skipped) == (["other.md"], [])


def test_plain_text_is_read_only_if_a_note_names_it(root):
    found = build(root, {"AGENTS.md": "See `hosts.txt`, or any.md.", "hosts.txt": "db1", "dump.txt": "x"})

    assert paths(found.files) == ["AGENTS.md", "hosts.txt"]
    assert paths(found.skipped) == ["dump.txt"]


def test_the_working_set_is_the_nearest_and_most_linked_notes(root):
    notes = {f"n{number}.md": "[[far]]" for number in range(8)}
    found = build(root, {"MEMORY.md": " ".join(notes), "AGENTS.md": "n7.md", "far.md": "Text", **notes})

    assert paths(found.working_set) == ["n7.md", "n0.md", "n1.md", "n2.md", "n3.md", "n4.md"]
    assert {file.path: file.depth for file in found.passive} == {"far.md": 2, "n5.md": 1, "n6.md": 1}


def test_a_prior_rises_with_the_active_tasks_and_falls_with_age(root):
    files = {"active-tasks.md": "Migrate billing", "a.md": "Garden roses", "b.md": "Billing tables"}
    files["memory/2026-03-20.md"] = "Text"

    first, later, last = (
        {file.path: file.prior for file in build(root, files, date(2026, month, day)).files}
        for month, day in ((3, 20), (3, 21), (6, 1))
    )

    assert 1 >= first["active-tasks.md"] > first["b.md"] > first["a.md"] > 0
    assert first["memory/2026-03-20.md"] > later["memory/2026-03-20.md"] > last["memory/2026-03-20.md"]


def test_links_that_leave_the_folder_or_close_a_cycle_are_listed(root):
    outside = root.parent / "outside.md"
    index = f"[[a]] [x](../outside.md) [y]({outside}) [[gone]] [web](https://example.org/a.md)"

    found = build(root, {"MEMORY.md": index, "a.md": "[[b]]", "b.md": "[[a]]"})

    assert paths(found.files) == ["MEMORY.md", "a.md", "b.md"]
    assert found.skipped == [
        Skipped("../outside.md", "leads out of the folder", "MEMORY.md"),
        Skipped(str(outside), "leads out of the folder", "MEMORY.md"),
        Skipped("gone", "is not a note in the folder", "MEMORY.md"),
        Skipped("a.md", "closes a cycle", "b.md"),
    ]


def test_symlinks_that_leave_the_folder_or_loop_are_listed(root):
    links = {"SOUL.md": "../outside.md", "up": "..", "again": ".", "loop.md": "loop.md", "lost.md": "no.md"}
    for name, target in links.items():
        (root / name).symlink_to(target)

    found = build(root, {"AGENTS.md": "up/outside.md"})

    assert paths(found.files) == ["AGENTS.md"]
    assert {each.path: each.reason for each in found.skipped} == {
        "SOUL.md": "leads out of the folder",
        "up": "leads out of the folder",
        "again": "closes a cycle",
        "loop.md": "closes a cycle",
        "lost.md": "leads nowhere",
    }


def test_a_second_name_does_not_make_a_private_file_public(root):
    for name, target in {"about.md": "USER.md", "memory": "journal", "AGENTS.md": "CLAUDE.md"}.items():
        (root / name).symlink_to(target)

    found = build(root, {"USER.md": "Text", "journal/a.md": "Text", "CLAUDE.md": "Text"})

    assert {f.path: f.private for f in found.files} == {
        "AGENTS.md": False,
        "USER.md": True,
        "memory/a.md": True,
    }


def test_a_file_that_cannot_be_read_costs_only_itself(root):
    os.mkfifo(root / "pipe.md")
    bad = {
        "huge.md": "x" * 256_001,
        "latin.md": "café".encode("latin-1"),
        "wide.md": "Hi".encode("utf-16-le"),
    }

    found = build(root, {"AGENTS.md": "\ufeffOne\r\nTwo", ".git/notes.md": "Text", **bad})

    assert [file.text for file in found.files] == ["One\nTwo"]
    assert found.unreadable == paths(found.skipped) == list(bad)
    assert "256,000 bytes" in found.skipped[0].reason


def test_a_folder_that_is_no_workspace_is_refused(root):
    with pytest.raises(WorkspaceError, match="has no Markdown file"):
        build_working_set(root)
    with pytest.raises(WorkspaceError, match="No such file"):
        build_working_set(root / "missing")


def test_openclaws_templates_are_read():
    found = build_working_set(public_data("openclaw-templates"))

    names = ["AGENTS.md", "SOUL.md", "USER.md", "TOOLS.md", "IDENTITY.md", "HEARTBEAT.md"]
    assert paths(found.anchor) == names
    assert paths(file for file in found.files if file.private) == ["USER.md", "USER.dev.md"]


def test_reading_a_workspace_loads_no_server_and_no_client():
    code = "import sys, afterwit.workspace; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"httpx", "numpy", "sqlalchemy", "afterwit.runtime", "afterwit.learning"}
