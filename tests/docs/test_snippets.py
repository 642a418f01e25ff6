"""Runs the manual. A fixture named `for_<page>` gives a page what it takes its reader to have."""

import json
import tempfile
from pathlib import Path

import pytest

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import postgres, temporal
from afterwit.runtime.stack.temporal import local_temporal_address
from tests.docs.pages import PAGES, Page
from tests.docs.reader import Reader, is_run
from tests.runtime.importing.test_openclaw import write_history
from tests.runtime.support import owned_database
from tests.server import BOOTSTRAP_KEY, eventually

WITH_SNIPPETS = [page for page in PAGES if any(map(is_run, page.blocks))]
QUICK = {"README", "tutorial", "integrations", "python"}
AGENT = "/v1/agents/support"
RULE = "Refunds over 200 EUR need a supervisor's approval"
SKILL = "---\nname: refunds\ndescription: Use for refunds.\n---\n\n- Check the order's date.\n"
# The second test case of RFC 4231.
SIGNED_NOTICE = """
secret, body = "Jefe", b"what do ya want for nothing?"
headers = {"X-Afterwit-Signature": "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"}
"""


@pytest.fixture
def reader(server, tenant):
    with tempfile.TemporaryDirectory(prefix="afterwit-") as folder:
        Path(folder).chmod(0o711)  # Under root, another user runs a restored home's Postgres.
        yield Reader(server.url, tenant.key, Path(folder))


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, id=p.name, marks=() if p.name in QUICK else pytest.mark.full) for p in WITH_SNIPPETS],
)
def test_a_page_works_as_written(page, reader, request):
    if (fixture := f"for_{page.name.lower().replace('-', '_')}") in globals():
        request.getfixturevalue(fixture)

    reader.follow(page)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nfalse\ntrue\n```",
        "```python\nawait nothing()\n```",
        "```sh\necho a\n```\n```text output\nb...\n```",
    ],
)
def test_a_snippet_that_fails_or_prints_something_else_is_noticed(text, reader):
    reader.save("page.md", text)

    with pytest.raises(AssertionError):
        reader.follow(Page(reader.folder / "page.md"))


@pytest.fixture
def for_readme(reader, tenant):
    reader.own_code = (
        'task = "Refund order 4411"\nasync def my_agent(task, extra_instructions): return "Done."\n'
    )
    reader.save("runs.jsonl", json.dumps({"task": "Track a parcel", "outcome": "success"}))
    yield
    # The turn fails open, so only this shows that it reached the service.
    assert RULE in tenant.recall("Refund order 4411", "ines", "support")["instructions"]


@pytest.fixture
def for_myelinate(reader):
    run = {"episode_id": "ep_1", "task": "Refund", "reward": 1, "reward_strength": "strong"}
    reader.save("export.jsonl", json.dumps(run | {"created_at": "2026-03-01T09:00:00"}))
    reader.save("memories.csv", "user_id,kind,content,valid_from\nines,fact,Lives in Porto,2026-03-01\n")
    reader.save("skills/refunds/SKILL.md", SKILL)


@pytest.fixture
def for_importing(reader):
    def said(role, text):
        place = {"uuid": role, "parentUuid": None, "sessionId": "s1", "timestamp": "2024-03-01T09:00Z"}
        return json.dumps({"type": role, "message": {"role": role, "content": text}, **place}) + "\n"

    reader.save(".claude/projects/shop/s1.jsonl", said("user", "Build it") + said("assistant", "Built."))


@pytest.fixture
def for_openclaw(reader):
    folder = reader.folder / ".openclaw/agents/main/agent"
    folder.mkdir(parents=True)
    write_history(folder / "openclaw-agent.sqlite")


@pytest.fixture
def for_workspaces(reader):
    reader.save(".openclaw/workspace/AGENTS.md", "# Rules\n\nRun the tests before you deploy.\n")


@pytest.fixture
def for_skills(reader):
    reader.save("skills/refunds/SKILL.md", SKILL)


@pytest.fixture
def for_review(reader, tenant):
    tenant.http.patch(f"{AGENT}/settings", json={"governance_mode": "propose_only"}).raise_for_status()
    tenant.record_failure("Refund order 4411", RULE, agent="support")
    tenant.learn("support")
    [changeset] = tenant.get("/v1/changesets")
    reader.fill_in = {"cs_...": changeset["id"], "mem_...": tenant.remember("Opens at nine", agent="support")}
    reader.own_code = SIGNED_NOTICE


@pytest.fixture
def for_backfill(reader, tenant):
    tenant.record("Refund order 4411", agent="support", outcome="success")
    schedule = tenant.post(
        "/v1/backfill-schedules", {"agent_id": "support", "last_hours": 1, "cron": "0 0 1 1 *"}
    )
    backfill = tenant.post("/v1/backfills", {"agent_id": "support", "last_hours": 1})
    reader.fill_in = {"follow ID": f"follow {backfill['id']}", "pause ID": f"pause {schedule['id']}"}
    yield
    for each in tenant.get("/v1/backfill-schedules"):
        tenant.http.delete(f"/v1/backfill-schedules/{each['id']}").raise_for_status()


@pytest.fixture
def for_packs(reader, tenant, server):
    for name in ("refunds", "old-refunds", "ledger"):
        tenant.author(name, f"Use for {name}.", f"Read the {name} notes.", agent="support")
    first = tenant.learn("support")["active_pack"]
    artifact = tenant.post(f"{AGENT}/teacher-artifacts", {"content": "Thank the customer."})
    eventually(lambda: tenant.learn("support")["active_pack"] != first)
    reader.fill_in = {"OLD": first, "tch_...": artifact["id"], "learn/local/": f"learn/{tenant.id}/"}
    reader.programs = [temporal.PROGRAMS.installed_in(Settings().cache)]
    reader.environment = {"TEMPORAL_ADDRESS": local_temporal_address(server.home)}


@pytest.fixture
def for_access(reader, tenant):
    key = tenant.post("/v1/admin/api-keys", {"name": "leaked"})
    reader.fill_in = {"key_...": key["id"], "acme": f"{tenant.id}-acme"}
    reader.environment = {"BOOTSTRAP_KEY": BOOTSTRAP_KEY}


@pytest.fixture
def for_deployment(reader, server):
    with owned_database(server) as (url, _):
        reader.fill_in = {"postgresql://...": f"'{url}'", "--file=afterwit.dump": "--file=own.dump"}
        reader.programs = [postgres.PROGRAMS.installed_in(Settings().cache)]
        reader.environment = {"AFTERWIT_HOME": str(server.home), "URL": url.replace("+psycopg", "")}
        yield
