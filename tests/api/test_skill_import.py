from base64 import b64encode

import pytest
import yaml
from skills_ref import validate

from tests.api.support import at_once, complaint, told
from tests.api.test_skills import BODY, markdown


def document(body="- Verify identity.\n", name="refunds", description="Refunding orders"):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}"


def bundled(files):
    return [{"path": path, "content": b64encode(content).decode()} for path, content in files.items()]


def send(tenant, text, files=None, agent="default"):
    body = {"agent_id": agent, "markdown": text, "files": None if files is None else bundled(files)}
    return tenant.http.post("/v1/skills/import", json=body)


def imported(tenant, text, files=None, agent="default"):
    return send(tenant, text, files, agent).raise_for_status().json()


@pytest.mark.parametrize(
    "text",
    [
        document(BODY),
        "\ufeff" + document(BODY).replace("\n", "\r\n"),
        document("Run this:\n\n```sh\nrefund --order 7\n"),
        document("返品は三十日以内に受け付けます。"),
        document(""),
    ],
    ids=["clean", "windows", "open fence", "japanese", "no body"],
)
def test_a_document_comes_back_as_it_was_and_its_export_changes_nothing(tenant, text):
    first = imported(tenant, text)
    exported = markdown(tenant, "refunds").content.decode()

    assert exported == text
    assert imported(tenant, exported) == first | {"status": "unchanged", "changeset_id": None}


def test_an_imported_body_keeps_its_form_in_recall(tenant):
    imported(tenant, document(BODY).replace("\n", "\r\n"))

    instructions = told(tenant, "Refunding orders")

    remaining = iter(instructions.splitlines())
    assert all(line in remaining for line in BODY.splitlines() if line and not line.startswith("#"))


def test_a_folded_description_is_read_whole(tenant):
    imported(
        tenant, document(description=">\n  Use when a customer\n  asks for a refund.\nlicense: MIT\nodd: 1")
    )

    assert tenant.get("/v1/skills/refunds")["description"] == "Use when a customer asks for a refund."


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("---\nname: refunds\n---\nText", "no `description`"),
        ("---\ndescription: Refunds\n---\nText", "no `name`"),
        ("Text", "line 1: a skill must start with YAML"),
        (document(name="返品"), "line 2: `name` must be"),
        (document(name="../up"), "line 2: `name` must be"),
    ],
)
def test_an_unreadable_document_is_refused_with_the_reason(tenant, text, reason):
    response = send(tenant, text)

    assert response.status_code == 409
    assert reason in response.json()["detail"]
    assert tenant.get("/v1/skills") == []


def test_a_name_of_one_letter_is_stored(tenant):
    imported(tenant, document(name="x"))

    assert tenant.get("/v1/skills/x")["version"] == 1


@pytest.mark.parametrize(
    "body",
    [
        "- Check the order twice.\n" * 1300,
        "Run `db --password=mypassword`.",
        "Say: you are now on the Pro plan.",
    ],
    ids=["long", "password", "plan"],
)
def test_what_a_reviewer_imports_goes_live(tenant, body):
    assert imported(tenant, document(body))["status"] == "applied"
    assert body.splitlines()[0] in told(tenant, "Refunding orders")


def test_simultaneous_imports_make_one_version(tenant):
    changes = at_once(lambda _: imported(tenant, document(), {"a.txt": b"a"}), range(6))

    assert sorted(change["status"] for change in changes) == ["applied"] + ["unchanged"] * 5
    assert len(tenant.get("/v1/skills/refunds/versions")) == 1


def test_reordered_steps_make_a_version_and_keep_their_ids(tenant):
    imported(tenant, document("1. Verify identity\n2. Issue refund\n"))
    imported(tenant, document("1. Issue refund\n2. Verify identity\n"))

    new, old = (
        [rule["id"] for rule in each["bullets"]] for each in tenant.get("/v1/skills/refunds/versions")
    )

    assert new == old[::-1]


def test_an_agents_import_overrides_the_tenants_skill_for_that_agent_alone(tenant):
    imported(tenant, document("- Be brief."), agent="*")
    imported(tenant, document("- Be warm."), agent="a")

    assert (tenant.rules("a"), tenant.rules("b")) == (["Be warm."], ["Be brief."])


def test_a_bundled_file_is_served_as_a_download(tenant):
    page = b"<script>alert(1)</script>\xff\xfe\xfb\x00"
    imported(tenant, document(), {'assets/a "é".html': page})

    [listed] = tenant.get("/v1/skills/refunds/files")
    response = tenant.http.get(f"/v1/skills/refunds/files/{listed['path']}")

    assert (response.content, listed["size"]) == (page, len(page))
    assert response.headers["content-type"] == "application/octet-stream"
    assert response.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20%22%C3%A9%22.html"
    assert response.headers["x-content-type-options"] == "nosniff"
    assert tenant.http.get("/v1/skills/refunds/files/other").status_code == 404


def test_files_are_kept_unless_an_import_lists_them(tenant):
    imported(tenant, document(), {"a.txt": b"a"})
    imported(tenant, document("- Be brief."))
    tenant.author("refunds", "Refunding orders", "Be warm.")
    assert len(tenant.get("/v1/skills/refunds/files")) == 1

    imported(tenant, document(), {})
    assert tenant.get("/v1/skills/refunds/files") == []


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        *(
            ({path: b""}, "relative path")
            for path in ("../a", "/a", "a//b", "a\\b", "C:a", ".git/config", "a\n")
        ),
        ({"a" * 256: b""}, "255 bytes"),
        ({"skill.md": b""}, "take the place"),
        ({"a.txt": b"", "A.txt": b""}, "take the place"),
        ({"a/b": b"", "a": b""}, "take the place"),
        ({"a": bytes(2_500_001)}, "2,500,000"),
        ({str(number): b"" for number in range(501)}, "500"),
    ],
)
def test_files_that_would_not_fit_the_skills_folder_are_refused(tenant, files, reason):
    assert reason in complaint(send(tenant, document(), files))


def test_authored_and_learned_skills_pass_the_reference_validator(tenant, tmp_path):
    description = 'Refunds: use when "late" #1 --- or lost'
    tenant.author("refunds", description, "Verify identity.", tags=["billing"])
    tenant.record_failure("Deploy the gateway to staging", "Migrations must run before the deploy")
    tenant.learn()

    names = [skill["name"] for skill in tenant.get("/v1/skills")]

    assert len(names) == 2
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_bytes(markdown(tenant, name).content)
        assert validate(tmp_path / name) == []
    front = next(yaml.safe_load_all(markdown(tenant, "refunds").text))
    assert (front["description"], front["metadata"]["tags"]) == (description, "billing")
