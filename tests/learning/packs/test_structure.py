from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterwit.learning.packs.graph import faded, sentences
from afterwit.models import OpCounts
from tests.learning.packs.support import block, cycle, label

CLOSING, REWORDED = "The office closes at 6 pm on Fridays.", "On Fridays the office closes at 6 pm."
BROAD = " ".join(
    f"{subject} {detail}."
    for subject in (
        "Parcel couriers collect heavy freight pallets",
        "Payroll clerks approve monthly salary slips",
    )
    for detail in ("at noon", "on request", "with care", "by hand")
)
TEXTS = [CLOSING, REWORDED, BROAD, "Invoices go out monthly.", "Badges are blue.", "Badges are red."]


def ops(structure):
    return [op.key for op in structure.ops]


@st.composite
def worlds(draw):
    chosen = draw(
        st.lists(st.tuples(st.sampled_from(TEXTS), st.booleans(), st.booleans()), min_size=1, max_size=8)
    )
    blocks = [
        block(f"mem_{at}", text, suppressed=suppressed, protected=protected)
        for at, (text, suppressed, protected) in enumerate(chosen)
    ]
    served = st.lists(st.sampled_from([each.id for each in blocks]), max_size=3, unique=True)
    runs = draw(st.lists(st.tuples(served, st.sampled_from([0, 1, 1])), max_size=12))
    return blocks, [
        label(at, reward=reward, memories=ids, source="human") for at, (ids, reward) in enumerate(runs)
    ]


@settings(max_examples=50)
@given(worlds(), st.builds(OpCounts, **{name: st.integers(0, 1) for name in OpCounts.model_fields}))
def test_a_cycle_keeps_earlier_ops_and_adds_no_more_than_it_is_granted(world, grants):
    first, _ = cycle(*world)

    second, applied = cycle(*world, parent=first, grants=grants)

    assert set(ops(first)) <= set(ops(second))
    added = Counter(op.op for op in second.ops if op not in first.ops)
    assert all(added[name] == count <= getattr(grants, name) for name, count in applied)
    edges = {(edge.source, edge.target) for edge in second.graph.edges}
    assert edges == {(target, source) for source, target in edges}
    assert not second.pruned & {each.id for each in world[0] if each.protected}


def test_a_merge_is_one_block_that_knows_its_parents_and_ends_when_one_changes():
    merged, _ = cycle([block("a", CLOSING), block("b", REWORDED)])

    (node,) = (node for node in merged.graph.nodes if node.kind == "merged")
    assert (node.compacted_from, node.units) == (("b", "a"), (("b", "0"),))
    assert {(e.source, e.target) for e in merged.graph.edges} == {
        *((node.id, parent) for parent in "ab"),
        *((parent, node.id) for parent in "ab"),
    }
    assert ops(cycle([block("a", CLOSING), block("b", "The office is shut.")], parent=merged)[0]) == []


def test_blocks_that_disagree_in_one_sentence_are_not_merged_however_much_they_share():
    shared = f"{CLOSING} Invoices go out monthly. Badges are blue. Guest passes for the main north tower lobby last"
    assert ops(cycle([block("a", f"{shared} 5 days."), block("b", f"{shared} 5 days.")])[0]) == ["merge:a+b"]
    assert ops(cycle([block("a", f"{shared} 5 days."), block("b", f"{shared} 9 days.")])[0]) == []


def test_blocks_that_cannot_be_split_do_not_shut_out_one_that_can():
    larger = [block(f"long_{n}", f"word{n} " * 200) for n in range(12)]

    found = {key for n in range(12) for key in ops(cycle([*larger, block("broad", BROAD)], [label(n)])[0])}

    assert found == {"split:broad"}


def test_a_connection_needs_two_successes_together_and_ends_with_disuse():
    blocks = [block("a", CLOSING), block("b", "Badges are blue.")]
    together = [label(number, memories=["a", "b"]) for number in range(2)]
    assert ops(cycle(blocks, together[:1])[0]) == []

    connected, _ = cycle(blocks, together)

    assert ops(cycle(blocks, [*together, label(2, day=60)], connected)[0]) == ["connect:a+b"]
    assert ops(cycle(blocks, [*together, label(2, day=120)], connected)[0]) == []


def test_a_skill_that_the_run_passed_over_for_another_shares_none_of_its_success():
    blocks = [block("skl_a", CLOSING, "skill"), block("skl_b", "Badges are blue.", "skill")]

    structure, _ = cycle(blocks, [label(number, skills=["skl_a"], loaded=["skl_b"]) for number in range(3)])

    assert ([node.strength for node in structure.graph.nodes], ops(structure)) == ([0, 3], [])


@pytest.mark.parametrize(("critics", "expected"), [("abc", {"skl_a"}), ("aaaaaa", set())])
def test_it_takes_several_people_to_prune_a_skill(critics, expected):
    events = [
        label(at, reward=0, skills=["skl_a"], source="human", witness=who) for at, who in enumerate(critics)
    ]

    assert cycle([block("skl_a", CLOSING, "skill")], events)[0].pruned == expected


def test_a_vetoed_op_gives_its_turn_to_the_next():
    blocks = [block(name, CLOSING, suppressed=True) for name in "ab"]

    assert cycle(blocks, vetoed=["prune:a"])[0].pruned == {"b"}


@given(st.text())
def test_a_texts_sentences_join_up_to_the_text(text):
    assert "".join(sentences(text).values()) == text


def test_sentences_end_in_scripts_without_spaces():
    assert len(sentences("退款需要五天。发票每月寄出。")) == 2


@given(st.floats(-100, 100), st.integers(0, 300))
def test_strength_halves_every_thirty_days(amount, days):
    used = date(2026, 1, 1)
    earlier, later = (faded(amount, used, used + timedelta(age)) for age in (days, days + 30))
    assert later == pytest.approx(earlier / 2)
