import re
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from afterwit.api.console.charts import Arc, arcs, in_drawing_order
from afterwit.api.console.paging import ROWS
from afterwit.learning.packs.graph import Edge, Graph, Node
from afterwit.service.agents import note_failure
from afterwit.store import episodes, usage
from afterwit.store.records import Stage
from tests.api import packs_support
from tests.api.console.support import RULE, TASK
from tests.api.support import everything_stored
from tests.api.trials_support import NEW, author_refunds, configure, recalls_by_arm, record_all, start_canary
from tests.server import eventually


def record_days(tenant, *successes):
    """Twenty runs a day, of which so many succeed."""
    runs = [
        {
            "occurred_at": (datetime(2025, 3, 1, 12, tzinfo=UTC) + timedelta(days=5 * day)).isoformat(),
            "outcome": "success" if number < count else "failure",
        }
        for day, count in enumerate(successes)
        for number in range(20)
    ]
    tenant.post("/v1/episodes:batch", runs)
    tenant.learn()


def test_a_new_tenant_is_told_what_to_do_next(console):
    assert "afterwit import runs.jsonl" in console.open().text


@pytest.mark.parametrize(
    ("successes", "verdict"),
    [
        ((2, 18, 18, 18, 19), "95% Improving, from 10%"),
        ((19, 2), "10% Declining, from 95%"),
        ((10, 12), "60% 50% in the first 20 runs; no clear change"),
    ],
)
def test_the_overview_says_whether_the_agent_is_improving(console, tenant, successes, verdict):
    record_days(tenant, *successes)

    page = console.click(console.open(), "default")

    assert f"Recent success {verdict}" in page.text
    assert re.search(rf"1 Mar( 12h)?: {successes[0] / 20:.0%} of 20 labelled runs", page.text)
    assert f"up to the last run, {1 + 5 * (len(successes) - 1)} Mar 2025" in page.text
    assert "No earlier runs to compare with" in console.click(page, "Day").text


def test_the_overview_shows_backlog_spend_and_failure_and_retries_what_was_set_aside(
    services, console, tenant
):
    configure(tenant, paused=True)
    stuck, *_ = [tenant.record(task) for task in ("Stuck", "Second", "Third")]
    note_failure(services.core, tenant.id, "default", "The embedder timed out.")
    with services.core.database.transaction(tenant.id) as tx:
        episodes.move(tx, [stuck], Stage.set_aside, reason="It could not be read.")
        usage.add(tx, datetime.now(UTC).date(), "reflect", calls=2, input_tokens=1000, output_tokens=234)

    page = console.open("overview")

    for shown in ("Backlog 2 ", "1,234 2 model calls", "The embedder timed out."):
        assert shown in page.text
    assert "It could not be read." in console.click(console.click(page, "1 run"), "Stuck").text
    assert "Backlog 3 " in console.submit(page, "retry").text


def test_the_overview_claims_nothing_that_was_not_measured(console, tenant):
    configure(tenant, paused=True)
    tenant.record(TASK, outcome="success")

    page = console.open("overview")

    for shown in (
        "Runs count once they are learned from",
        "Rules that do harm Not checked",
        "Learning is paused",
    ):
        assert shown in page.text
    assert "Learn now" not in page.text


def test_a_lift_from_a_holdout_that_has_ended_says_so(console, tenant):
    author_refunds(tenant)
    configure(tenant, holdout_rate=0.5)
    record_all(tenant, recalls_by_arm(tenant, 1)["held_out"], "failure")
    tenant.learn()
    configure(tenant, holdout_rate=0)

    assert "From an earlier holdout, now off" in console.open("overview").text


def test_trying_recall_shows_what_is_served_and_why_and_stores_nothing(server, console, tenant):
    tenant.author("refunds", "Refunding orders", RULE)
    tenant.remember("Wants a refund as a voucher", "ann", kind="preference")
    configure(tenant, paused=True, holdout_rate=0.5)
    form = console.open("recall")

    page = console.submit(form, "./recall", task=TASK, user="ann")

    assert "rec_" not in everything_stored(server, tenant)
    configure(tenant, holdout_rate=0)
    real = tenant.recall(TASK, "ann")
    assert real["recall_id"] in everything_stored(server, tenant)
    assert " ".join(real["instructions"].split()) in page.text
    assert f"Score{real['skills'][0]['score']:.2f}" in page.text
    assert "Close in meaning" in page.text
    assert "Nothing would be served" in console.submit(form, "./recall", task="Tune the telescope").text


def test_a_rule_leads_to_its_runs_and_a_run_back_to_the_rule_and_to_temporal(console, tenant):
    run_id = tenant.record_failure(TASK, RULE)
    tenant.learn()
    [skill] = tenant.get("/v1/skills")

    rule = console.click(console.click(console.open("skills"), skill["name"]), "1 run")
    run = console.click(rule, TASK)

    def in_temporal(label):
        return httpx.get(str(run.link(label)).replace("/namespaces/", "/api/v1/namespaces/")).json()

    assert run.url.params["run"] == run_id
    assert run.link(RULE).params["rule"] == skill["bullets"][0]["id"]
    assert in_temporal("The agent's workflow")["workflowExecutionInfo"]["type"]["name"] == "AgentLearning"
    eventually(
        lambda: (
            {"HarvestLabels", "Reflect", "ReconcileMemories"}
            <= {each["type"]["name"] for each in in_temporal("The cycle").get("executions", ())}
        ),
        timeout=30,
    )


def test_a_rule_pages_through_all_of_its_runs_and_none_of_a_rival_rule(console, tenant):
    def record(name, count):
        check = {"passed": False, "details": f"The reply must cc {name}."}
        return tenant.post("/v1/episodes:batch", [{"task": TASK, "verification": check}] * count)[
            "episode_ids"
        ]

    own, rivals = record("Priya", ROWS + 5), record("Marco", 2)
    tenant.learn()
    [skill] = tenant.get("/v1/skills")

    first = console.click(console.open("skill", skill=skill["id"]), "25 runs or more")
    second = console.click(first, "Next page")

    assert re.findall(r"run=(ep_\w+)", first.response.text + second.response.text) == sorted(
        own, reverse=True
    )
    assert "Next page" not in second.text
    for run_id, name in ((min(own), "Priya"), (rivals[0], "Marco")):
        taught = console.open("run", run=run_id).text.partition("Details")[0]
        assert re.findall("Priya|Marco", taught) == [name]


def test_a_run_leads_to_the_memory_that_it_taught_its_user(console, tenant):
    run_id = tenant.record("Send me coffee", "ann")
    tenant.feedback(run_id, 0, correction="Deliver my orders to the Leeds office.")

    memories = console.click(console.open("run", run=run_id), "this user's memories")

    assert "Leeds office" in memories.text
    assert memories.link("run …").params["run"] == run_id


def test_a_skill_that_is_reached_from_the_queue_leads_to_its_own_agent(console, tenant):
    tenant.author("refunds", "Refunding orders", RULE, agent="shop/eu")
    change = console.click(console.open("review", status="all"), "refunds")

    assert console.click(change, "refunds").link("Backfills").params["agent"] == "shop/eu"


def test_a_canary_shows_both_arms_and_leads_to_its_change(services, console, tenant):
    start_canary(services, tenant)
    for arm, recalls in recalls_by_arm(tenant, 3).items():
        record_all(tenant, recalls[: 3 if arm == "candidate" else 2], "success")
    tenant.learn()

    page = console.click(console.open("canaries"), "Keep refreshing")

    assert "With the change3 users Without it2 users" in page.text
    assert "Chance that it is better" not in page.text
    assert page.response.headers["refresh"] == "10"
    assert "Skill Uses Likely success refunds 5 86%" in console.open("overview").text
    assert NEW in console.click(page, "See the change").text


def test_a_pack_shows_its_graph_and_ops_by_name(console, tenant):
    pair = packs_support.PAIRS[0]
    for text in pair:
        tenant.remember(text)
    packs_support.help_together(tenant, pair)
    tenant.learn()

    page = console.click(console.open("packs"), tenant.runtime()["active_pack"][:13])

    assert [each["class"] for tag, each in page.tags if tag == "path"] == ["connect"]
    assert all(text in page.text.partition("Why")[2] for text in pair)


def test_linked_blocks_are_drawn_together_with_one_arc_for_both_directions():
    strengths = {"alone": 9, "a": 3, "x": 2, "b": 0, "y": 1}
    edges = [Edge(source=one, target=other, kind="connect") for one, other in ("ab", "ba", "xy", "yx")]
    graph = Graph(nodes=[Node(id=k, kind="memory", strength=v) for k, v in strengths.items()], edges=edges)

    order = in_drawing_order(graph)

    assert [node.id for node in order] == ["a", "b", "x", "y", "alone"]
    assert arcs(order[:3], edges) == [Arc(0, 1, "connect")]


def test_lists_page_through_every_row_once_and_keep_their_filters(console, tenant):
    configure(tenant, paused=True)
    names = [f"item-{number:02}" for number in range(ROWS + 2)]
    tenant.post("/v1/episodes:batch", [{"task": name} for name in names])  # All at one moment.
    tenant.post(
        "/v1/memories:batch", [{"content": f"{kind} {name}"} for name in names for kind in ("Tea", "Jam")]
    )
    tenant.post("/v1/episodes:batch", [{"scope": {"agent_id": name}} for name in names])
    for name in names:
        tenant.author(name, "Use for paging")

    for address in ("", "runs", "skills", "review?status=all", "memories?words=tea"):
        first = console.open(address)
        second = console.click(first, "Next page")
        shown = [set(re.findall(r"item-\d\d", page.text)) for page in (first, second)]
        assert sorted([*shown[0], *shown[1]]) == names, address
        assert "Next page" not in second.text
        assert second.link("First page") == first.url


def test_a_later_page_that_has_emptied_does_not_call_the_list_empty(console, tenant):
    tenant.post("/v1/memories:batch", [{"content": f"item-{number}"} for number in range(ROWS + 1)])

    emptied = console.submit(console.click(console.open("memories"), "Next page"), "erase-memory")

    assert "Nothing on this page First page" in emptied.text


def test_backfills_page_too(console, tenant):
    for year in ("2001", "2002"):
        tenant.post("/v1/backfills", {"agent_id": "default", "until": f"{year}-01-01T00:00Z"})
    eventually(lambda: console.open("backfills").text.count("Completed") == 2)

    later = console.open("backfills", skip=1)

    assert later.text.count("Completed") == 1
    assert later.link("First page").params.get("skip") is None


def test_a_search_needs_every_word_in_any_case_and_has_no_wildcards(console, tenant):
    for text in ("Ann takes 10% off green TEA", "Ann takes 100 off black tea", "Ben takes coffee"):
        tenant.remember(text, text.split()[0])

    def found(**query):
        return set(re.findall("green|black|coffee", console.open("memories", **query).text))

    assert found(words="tea ann", user="", kind="") == {"green", "black"}
    assert found(words="10%") == {"green"}
    assert found(words="takes", user="Ben") == {"coffee"}
    assert found(kind="lesson") == set()
