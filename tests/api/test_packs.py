"""What an operator does with packs, and what the router learns."""

import json

import pytest

from afterwit.learning.packs.files import read
from tests.api.packs_support import (
    AGENT,
    CHARGES,
    CLOSING,
    NO_OPS,
    UNSEEN,
    active,
    author_desk,
    configure,
    files,
    give_feedback,
    graph,
    packs,
    run,
    suppress,
    teach,
    withdraw,
)
from tests.api.support import dialogue, recalled, served


@pytest.fixture
def desk(tenant):
    author_desk(tenant)
    return tenant


def load_ledger(desk, **fields):
    for query in CHARGES:
        run(desk, query, skills_loaded=["ledger"], **fields)
    return desk.learn()


def test_a_new_agent_has_a_valid_pack_at_once(tenant):
    (pack,) = packs(tenant)

    assert (pack["status"], pack["handoff"], pack["structural_ops"]) == ("active", "init_priors", NO_OPS)
    assert read(files(tenant)).manifest.pack_id == pack["pack_id"] == tenant.runtime()["active_pack"]
    assert tenant.http.post(f"{AGENT}/packs/rollback").status_code == 409


def test_the_router_takes_over_finds_a_skill_by_unseen_wording_and_leaves_new_skills_findable(desk):
    assert served(desk, UNSEEN)[:1] != ["ledger"]

    runtime = load_ledger(desk, outcome="success")

    assert served(desk, UNSEEN)[0] == "ledger"
    assert (runtime["handoff"], runtime["last_materialization"]["promoted"]) == ("learned_router", True)
    assert active(desk)["label_counts"]["self"] > 0
    desk.author("parcels", "Use to track a late parcel.", "Ask for the tracking number.")
    assert served(desk, "Where is my parcel?")[0] == "parcels"


def test_runs_with_no_label_train_nothing(desk):
    before = desk.recall(UNSEEN)["skills"]

    runtime = load_ledger(desk)

    assert (runtime["handoff"], sum(active(desk)["label_counts"].values())) == ("init_priors", 0)
    assert desk.recall(UNSEEN)["skills"] == before


def test_a_correction_counts_against_the_skill_that_misled(desk):
    configure(desk, prune_cap=0)
    assert served(desk, "My card got charged double")[0] == "cards"

    for query in CHARGES:
        turns = dialogue(query, "I have blocked your card.", "No, that's wrong.")
        run(desk, query, "ines", recall={"max_skills": 1}, messages=turns)
    desk.learn()

    assert "cards" not in served(desk, "My card got charged double")
    assert served(desk, "I lost my card and need a replacement")[0] == "cards"
    assert active(desk)["label_counts"]["scanner"] > 0


def test_a_candidate_that_is_worse_on_the_newest_labels_is_rejected_with_its_reason(desk):
    configure(desk, paused=True)
    for number, query in enumerate(CHARGES):
        run(desk, query, skills_loaded=["ledger" if number < 10 else "cards"], outcome="success")
    configure(desk, paused=False)

    runtime = desk.learn()

    rejected = packs(desk)[0]
    assert (rejected["status"], runtime["handoff"]) == ("rejected", "init_priors")
    assert rejected["reason"].startswith("Worse on 5 held-out labels")
    assert runtime["last_materialization"]["reason"] == rejected["reason"]
    assert served(desk, UNSEEN)[:1] != ["ledger"]


def test_an_operators_label_steers_the_router_until_it_is_withdrawn(desk):
    artifact = teach(desk, kind="approval", block_id="ledger", task=CHARGES[0])
    desk.learn()
    assert served(desk, CHARGES[0])[0] == "ledger"

    withdraw(desk, artifact)

    assert desk.learn()["handoff"] == "init_priors"
    assert served(desk, CHARGES[0])[0] == "cards"


def test_a_rolled_back_router_stays_out_through_the_next_cycle(desk):
    load_ledger(desk, outcome="success")
    assert served(desk, CHARGES[0])[0] == "ledger"

    desk.post(f"{AGENT}/packs/rollback", {"pack_id": packs(desk)[-1]["pack_id"]})

    assert desk.learn()["handoff"] == "init_priors"
    assert served(desk, CHARGES[0])[0] == "cards"


def test_a_rollback_undoes_an_op_for_good_and_no_later_rollback_lands_on_its_pack(tenant):
    for text in CLOSING:
        tenant.remember(text)
    good = tenant.learn()["active_pack"]
    give_feedback(tenant)
    merged = tenant.learn()["active_pack"]
    changes = tenant.get(f"{AGENT}/packs/{merged}/diff", against=good)
    assert ([op["op"] for op in changes["ops_added"]], len(recalled(tenant, CLOSING[0]))) == (["merge"], 1)

    assert tenant.post(f"{AGENT}/packs/rollback")["pack_id"] == good

    tenant.remember("Badges are blue.")
    assert tenant.learn()["active_pack"] not in (good, merged)
    assert len(recalled(tenant, CLOSING[0])) == 2
    assert tenant.post(f"{AGENT}/packs/rollback")["pack_id"] == good
    assert "Rolled back by" in tenant.get(f"{AGENT}/packs/{merged}")["reason"]
    assert tenant.post(f"{AGENT}/packs/rollback", {"pack_id": merged})["status"] == "active"
    assert len(recalled(tenant, CLOSING[0])) == 1


def test_activating_files_does_not_cancel_an_operators_suppression(tenant):
    memory_id = tenant.remember(CLOSING[0])
    tenant.learn()
    before = files(tenant)
    suppress(tenant, memory_id)
    tenant.learn()

    tenant.post(f"{AGENT}/packs", {"files": before})

    assert recalled(tenant, CLOSING[0]) == [CLOSING[0]]
    tenant.learn()
    assert recalled(tenant, CLOSING[0]) == []


def test_damaged_files_and_another_agents_pack_are_refused(tenant):
    own = files(tenant)

    damaged = tenant.http.post(f"{AGENT}/packs", json={"files": own | {"vectors.json": "{}"}})
    foreign = tenant.http.post("/v1/agents/other/packs", json={"files": own})

    assert (damaged.status_code, foreign.status_code) == (400, 409)
    assert "vectors.json" in damaged.json()["detail"]


def test_old_packs_are_pruned(tenant):
    built = []
    for number in range(17):
        tenant.remember(f"Locker {number} is free.")
        built.append(tenant.learn()["active_pack"])

    assert [pack["pack_id"] for pack in packs(tenant)[:-1]] == built[:1:-1]
    assert tenant.http.get(f"{AGENT}/packs/{built[0]}").status_code == 404
    assert read(files(tenant, built[2])).manifest.blocks == 3


def test_a_pack_holds_nothing_of_any_one_user(desk):
    private = desk.remember("My zebrawood card was charged twice.", "user-quokka")
    shared = desk.remember("A card that was charged twice is refunded within a day.")
    for query in CHARGES:
        run(desk, f"{query}, marmalade", "user-quokka", skills_loaded=["ledger"], outcome="success")
    assert desk.learn()["handoff"] == "learned_router"

    text, export = json.dumps(files(desk)), desk.http.get(f"{AGENT}/events").text

    assert [each for each in (private, "zebrawood", "quokka", "marmalade") if each in text] == []
    assert [each for each in (private, "zebrawood", "quokka") if each in export] == []
    assert [node["strength"] > 0 for node in graph(desk)["nodes"] if node["id"] == shared] == [True]


def test_late_events_are_never_skipped(desk):
    unlabelled = run(desk, CHARGES[0], skills_loaded=["ledger"])
    run(desk, CHARGES[1], skills_loaded=["ledger"], outcome="success")
    desk.learn()

    desk.feedback(unlabelled, 1)
    old = {
        "task": CHARGES[2],
        "skills_loaded": ["ledger"],
        "outcome": "success",
        "occurred_at": "2019-01-01T00:00:00Z",
    }
    desk.post("/v1/episodes:batch?lane=backfill", [old])
    desk.learn()

    assert active(desk)["label_counts"] == {"human": 1, "self": 2, "scanner": 0, "teacher": 0}
