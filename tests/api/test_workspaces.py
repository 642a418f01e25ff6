import hashlib
from datetime import UTC, datetime

from tests.api.support import at_once, complaint, everything_stored, recalled

WORKSPACE = "/v1/agents/default/workspace"
NOTES = "# Deploy\nDeploy with the blue pipeline.\n\n# Backup\nBackups run nightly.\n"


def body(files, prior=0.5, **audience):
    sent = [
        {"path": path, "text": text, "role": "note", "layer": "passive", "prior": prior}
        for path, text in files.items()
    ]
    return {"files": sent, **audience}


def counts(changes):
    return {name: count for name, count in changes.items() if count}


def send(tenant, files, **fields):
    return counts(tenant.post(f"{WORKSPACE}/files", body(files, **fields)))


def prune(tenant, *keep, **audience):
    return counts(tenant.post(f"{WORKSPACE}/prune", {"keep": keep, **audience}))


def history(tenant):
    found = tenant.get("/v1/memories", include_history=True)
    return {memory["content"].partition("\n")[2]: memory for memory in found}


def test_an_edit_closes_its_own_section_and_leaves_the_others(tenant):
    assert send(tenant, {"ops.md": NOTES}) == {"files_added": 1, "sections_added": 2}
    before = history(tenant)

    changes = send(tenant, {"ops.md": NOTES.replace("blue", "BLUE")})

    after = history(tenant)
    assert changes == {"files_changed": 1, "sections_added": 1, "sections_closed": 1}
    assert after["Backups run nightly."] == before["Backups run nightly."]
    new = after["Deploy with the BLUE pipeline."]
    assert after["Deploy with the blue pipeline."]["superseded_by"] == new["id"]
    assert recalled(tenant, "which pipeline do I deploy with")[0] == new["content"]


def test_the_same_text_again_changes_at_most_its_prior(server, tenant):
    send(tenant, {"ops.md": NOTES})
    before = history(tenant)

    assert send(tenant, {"ops.md": NOTES}) == {"files_unchanged": 1}
    assert send(tenant, {"ops.md": NOTES}, prior=0.125) == {"files_unchanged": 1, "priors_refreshed": 2}
    assert history(tenant) == before
    assert everything_stored(server, tenant).count('""prior"":0.125') == 2


def test_uploads_that_race_leave_one_version(tenant):
    at_once(lambda n: send(tenant, {"ops.md": f"{NOTES}\n# Port\nUse port {n % 3}."}), range(6))
    assert len(tenant.memories()) == 3


def test_a_removed_file_is_closed_and_can_come_back(tenant):
    send(tenant, {"ops.md": NOTES, "docs/a.md": "Kept."})
    then = datetime.now(UTC).isoformat()

    assert prune(tenant, "docs") == {"files_removed": 1, "sections_closed": 2}
    assert tenant.memories() == ["docs/a.md\nKept."]
    assert recalled(tenant, "when do backups run", as_of=then)
    assert send(tenant, {"ops.md": NOTES}) == {"files_added": 1, "sections_added": 2}


def test_a_section_that_was_replaced_by_hand_stays_replaced(tenant):
    send(tenant, {"ops.md": NOTES})
    tenant.remember("Backups run hourly.", replaces=history(tenant)["Backups run nightly."]["id"])

    send(tenant, {"ops.md": NOTES.replace("blue", "green")})

    assert "nightly" not in " ".join(tenant.memories())


def test_a_daily_note_dates_from_its_day(tenant):
    send(tenant, {"memory/2024-05-06.md": "Past.", "memory/2999-01-01.md": "Ahead."}, user_id="ines")

    assert history(tenant)["Past."]["valid_from"].startswith("2024-05-06")
    assert datetime.fromisoformat(history(tenant)["Ahead."]["valid_from"]) <= datetime.now(UTC)


def test_a_secret_is_redacted_even_where_a_cut_would_fall(server, tenant):
    lines = [hashlib.sha256(bytes([number])).hexdigest() for number in range(90)]
    key = "\n".join(("-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"))

    send(tenant, {"ops.md": f"# Ask ops@example.com\n{key}\n"})

    stored = everything_stored(server, tenant)
    assert "Ask [EMAIL]" in stored
    assert not [line for line in lines if line in stored]


def test_a_private_file_needs_a_user_or_consent_to_share(tenant):
    files = {"ops.md": NOTES, "USER.md": "Likes tea."}

    refused = tenant.http.post(f"{WORKSPACE}/files", json=body(files))

    assert (refused.status_code, "USER.md is private" in refused.text) == (400, True)
    assert "user" in complaint(tenant.http.post(f"{WORKSPACE}/files", json=body(files, user="ines")))
    assert tenant.memories() == []


def test_what_is_no_longer_shared_cannot_be_recalled_as_of_any_time(tenant):
    send(
        tenant,
        {"USER.md": "Ines is allergic to nuts.", "memory/a.md": "Ines is allergic to cats."},
        share_private=True,
    )
    then = datetime.now(UTC).isoformat()
    send(tenant, {"USER.md": "Ines is allergic to fish."}, share_private=True)
    prune(tenant, "USER.md", share_private=True)
    assert len(recalled(tenant, "what is Ines allergic to", user="omar", as_of=then)) == 2

    prune(tenant, "USER.md", user_id="ines")

    for moment in then, None:
        assert recalled(tenant, "what is Ines allergic to", user="omar", as_of=moment) == []


def test_pruning_leaves_other_users_files_and_other_memories(tenant):
    send(tenant, {"USER.md": "Likes tea."}, user_id="ines")
    tenant.remember("The office is in Porto.")

    assert prune(tenant, user_id="omar") == {}
    assert len(tenant.memories()) == 2
