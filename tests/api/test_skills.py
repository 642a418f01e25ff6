import pytest
import yaml

from tests.api.support import complaint, pages, served, told

DESCRIPTION = "Use when a customer asks for a refund."
BODY = """\
Never guess.

## Steps
1. Verify the customer's identity.
2. Issue the refund:
   ```sh
   refund --order 7
   ```

## Pitfalls
- Gift cards cannot be refunded.

| Plan | Days |
|------|------|
| Pro  | 60   |
"""


def rule_ids(tenant):
    return {rule["content"]: rule["id"] for rule in tenant.get("/v1/skills/refunds")["bullets"]}


def markdown(tenant, ref, **params):
    return tenant.http.get(f"/v1/skills/{ref}/SKILL.md", params=params).raise_for_status()


def test_an_authored_skill_reads_back_by_name_or_id(tenant):
    bullets = [
        {"section": "steps", "content": "Verify identity.", "issue": "", "keywords": []},
        {"section": "pitfalls", "content": "Never refund twice.", "issue": "Retries", "keywords": ["twice"]},
    ]

    change = tenant.author("refunds", DESCRIPTION, bullets=bullets, tags=["billing"])

    skill = tenant.get("/v1/skills/refunds")
    assert (change["status"], change["version"]) == ("applied", 1)
    assert skill == tenant.get(f"/v1/skills/{change['skill_id']}")
    assert (skill["description"], skill["tags"], skill["success_rate"]) == (DESCRIPTION, ["billing"], None)
    assert [{name: rule[name] for name in bullets[0]} for rule in skill["bullets"]] == bullets


@pytest.mark.parametrize(
    "rules",
    [
        {"body": BODY},
        {"bullets": [{"content": "Verify identity."}, {"content": "Verify identity."}]},
        {"bullets": [{"section": "notes", "content": "Be kind."}, {"content": "Verify identity."}]},
        {
            "bullets": [
                {"content": "Run:\r\n```sh\r\nrefund\r\n```"},
                {"content": "# Check\n- this\n\n\n- that"},
            ]
        },
    ],
    ids=["a body", "a repeated rule", "sections out of order", "rules of several lines"],
)
def test_authoring_the_same_skill_again_changes_nothing(tenant, rules):
    first, again = (tenant.author("refunds", DESCRIPTION, **rules) for _ in range(2))

    assert again == first | {"status": "unchanged", "changeset_id": None}


def test_rules_that_stay_keep_their_ids(tenant):
    tenant.author("refunds", DESCRIPTION, "Verify identity.", "Issue the refund.", "Say goodbye.")
    before = rule_ids(tenant)

    change = tenant.author("refunds", DESCRIPTION, "Issue the refund.", "Log it.", "Verify identity.")

    after = rule_ids(tenant)
    assert change["version"] == 2
    assert list(after) == ["Issue the refund.", "Log it.", "Verify identity."]
    assert after.pop("Log it.") not in before.values()
    assert after.items() < before.items()


def test_a_body_is_kept_as_written_and_its_rules_keep_their_ids(tenant):
    tenant.author("refunds", DESCRIPTION, body=BODY)
    before = rule_ids(tenant)
    assert BODY in markdown(tenant, "refunds").text

    tenant.author("refunds", DESCRIPTION, body=BODY.replace("- Gift", "- Sale items are final.\n- Gift"))

    assert before.items() < rule_ids(tenant).items()
    assert "refund --order 7" in told(tenant, "refund this order")


def test_skill_md_is_plain_text_with_valid_front_matter_and_rule_ids(tenant):
    description = 'Refunds: use when "late" #1'
    tenant.author("refunds", description, "Verify identity.", tags=["billing"])

    response = markdown(tenant, "refunds")

    _, front_matter, body = response.text.split("---\n")
    front = yaml.safe_load(front_matter)
    assert response.headers["content-type"].startswith("text/plain")
    assert (front["name"], front["description"]) == ("refunds", description)
    assert "billing" in front["metadata"]["tags"]
    assert f"- Verify identity. <!-- {rule_ids(tenant)['Verify identity.']} -->" in body


@pytest.mark.parametrize("path", ["refunds", "refunds/SKILL.md", "skl_unknown", "a%00b"])
def test_a_missing_skill_is_not_found(tenant, path):
    assert tenant.http.get(f"/v1/skills/{path}").status_code == 404


@pytest.mark.parametrize("name", ["x", "返品", "Refunds", "refunds\n"])
def test_a_bad_name_is_refused(tenant, name):
    assert "name" in complaint(tenant.http.post("/v1/skills", json={"name": name, "description": "Refunds."}))


def test_an_example_secret_is_kept_with_a_warning(tenant):
    rule = "Connect with `--password=plumtree99`."

    assert tenant.author("refunds", DESCRIPTION, rule)["warnings"] == ["secret:password"]
    assert tenant.rules() == [rule]


def test_an_agents_own_skill_overrides_the_tenants_for_that_agent_alone(tenant):
    tenant.author("refunds", DESCRIPTION, "Refund within 30 days.", agent="*")
    assert served(tenant, "refund this order", agent="outlet") == ["refunds"]

    tenant.author("refunds", DESCRIPTION, "Refund within 7 days.", agent="outlet")

    for agent, rule in [("outlet", "Refund within 7 days."), ("shop", "Refund within 30 days.")]:
        (skill,) = tenant.recall("refund this order", agent=agent)["skills"]
        assert [bullet["content"] for bullet in skill["bullets"]] == tenant.rules(agent) == [rule]
        assert rule in markdown(tenant, "refunds", agent_id=agent).text


def test_pages_hold_an_agents_skills_and_the_shared_ones_by_name(tenant):
    for name, agent in [("cc", "default"), ("bb", "*"), ("aa", "default"), ("ab", "other")]:
        tenant.author(name, DESCRIPTION, "Be brief.", agent=agent)

    found = pages(tenant, "/v1/skills", limit=2)

    assert [[skill["name"] for skill in page] for page in found] == [["aa", "bb"], ["cc"]]
    assert tenant.get("/v1/skills", status="archived") == []


def test_a_page_after_a_deleted_skill_does_not_pass_for_the_end_of_the_list(tenant):
    first, _ = (
        tenant.author(name, "Refunding orders", "Be brief")["skill_id"] for name in ("first", "second")
    )
    tenant.http.delete(f"/v1/skills/{first}")

    assert tenant.http.get("/v1/skills", params={"after": first}).status_code == 404
