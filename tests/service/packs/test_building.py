"""Which candidate is promoted, on labels that are chosen to decide it."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterwit.learning.packs.files import fast_boot, read
from afterwit.learning.words import terms
from afterwit.models import OpCounts
from afterwit.service.packs.building import Inputs, build
from tests.learning.packs.support import EMBEDDER, ONE_OF_EACH, block, label, vectors_of

QUERY = "my parcel is late"
SKILLS = [block("skl_a", "Trace a parcel.", "skill"), block("skl_b", "Insure a parcel.", "skill")]
FAST_BOOT = fast_boot("agent", EMBEDDER.model)


def candidate(events, active=FAST_BOOT, blocks=SKILLS, embedder=EMBEDDER, **options):
    inputs = Inputs("agent", blocks, vectors_of(blocks), events)
    return build(inputs, active, embedder, grants=ONE_OF_EACH, **options)


def successes(skill_id, numbers):
    return [label(number, QUERY, skills=[skill_id]) for number in numbers]


def corrections(pack):
    amounts = pack.router.corrections(EMBEDDER.embed([QUERY])[0], terms(QUERY))
    return dict(zip(pack.router.skill_ids, amounts, strict=True))


def test_building_again_from_the_same_inputs_gives_no_new_pack():
    events = successes("skl_a", range(12))
    first = candidate(events)

    assert (first.is_promoted, first.pack.manifest.handoff) == (True, "learned_router")
    assert candidate(events, read(first.pack.files)) is None


def test_a_rejected_router_does_not_take_an_operators_suppression_with_it():
    events = [*successes("skl_a", range(8)), *successes("skl_b", range(8, 12))]

    built = candidate(events, blocks=[block("mem_a", "Badges are blue.", suppressed=True), *SKILLS])

    assert not built.is_promoted
    assert (built.successor.router, built.successor.structure.pruned) == (None, {"mem_a"})


def test_a_prune_that_the_labels_speak_against_is_left_out_and_holds_up_nothing_else():
    # It fails often enough to be proposed, but the router already expects that, and it does help at times.
    events = [
        label(number, QUERY, reward=float(number % 5 == 0), skills=["skl_a"], source="human")
        for number in range(60)
    ]
    trained = build(
        Inputs("agent", SKILLS, vectors_of(SKILLS), events), FAST_BOOT, EMBEDDER, grants=OpCounts()
    )
    twins = [block(name, "Badges are blue.") for name in ("mem_a", "mem_b")]

    built = candidate(events, trained.pack, [*twins, *SKILLS], last_trained_at=events[-1].at)

    assert built.is_promoted
    assert [op.op for op in built.pack.manifest.ops] == ["merge"]


@pytest.mark.parametrize("source", ["human", "scanner"])
def test_an_objection_counts_against_what_was_served_and_not_what_was_only_listed(source):
    events = [label(n, QUERY, reward=0, skills=["skl_a"], listed=["skl_b"], source=source) for n in range(12)]

    learned = corrections(candidate(events).pack)

    assert learned.keys() == {"skl_a"}
    assert learned["skl_a"] < 0


def test_a_router_is_dropped_with_the_operators_label_that_it_learned_from():
    taught = candidate([label(0, QUERY, skills=["skl_b"], source="teacher", from_operator=True)]).pack
    assert corrections(taught)["skl_b"] > 0

    assert candidate([], taught).successor.manifest.handoff == "init_priors"


def test_another_embedder_gets_a_router_of_its_own():
    events = successes("skl_a", range(12))
    active = candidate(events).pack
    foreign = active.manifest.model_copy(update={"model_fingerprints": {"embedder": "another"}})

    built = candidate(events, replace(active, manifest=foreign), last_trained_at=events[-1].at)

    assert built.was_trained
    assert built.successor.manifest.model_fingerprints["embedder"] == EMBEDDER.model


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.text(max_size=12), st.floats(0, 1), st.sampled_from(SKILLS)), min_size=12, max_size=16
    )
)
def test_any_labels_give_a_pack_that_can_be_read_back(runs):
    events = [label(at, query, reward, skills=[skill.id]) for at, (query, reward, skill) in enumerate(runs)]

    pack = candidate(events).pack

    assert read(pack.files).manifest == pack.manifest
