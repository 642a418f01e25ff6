from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from afterwit.learning.skill_document import Passage
from afterwit.models import MemoryKind, Section
from afterwit.retrieval.budget import within_budget
from afterwit.retrieval.instructions import estimate_tokens, render
from afterwit.retrieval.shown import Selection, ShownMemory, ShownRule, ShownSkill
from afterwit.service.memories import new_memory
from afterwit.service.skills.versions import blank_skill
from afterwit.store.records import StoredRule
from afterwit.store.scopes import ScopeKey

TEXTS = st.lists(st.text("ab 語", min_size=1, max_size=200), max_size=8)


def skill(number, texts):
    stored = replace(blank_skill("agent", f"skill-{number}"), description="Use it.")
    rules = [
        ShownRule(
            stored.id, StoredRule(f"b-{at}", Section.steps, text), Passage(f"b-{at}", ("Steps",), f"- {text}")
        )
        for at, text in enumerate(texts)
    ]
    return ShownSkill(stored.id, stored, 1.0, {}, rules)


def memory(text):
    stored = new_memory(ScopeKey("agent"), MemoryKind.fact, text, datetime(2027, 1, 1, tzinfo=UTC))
    return ShownMemory(stored.id, [stored], text, 1.0, {})


@given(st.lists(TEXTS, max_size=3), TEXTS, st.none() | st.just("Prefers email"), st.integers(0, 1500))
def test_the_text_fits_and_accounts_for_all_that_it_leaves_out(rules, memories, profile, budget):
    skills = [skill(number, texts) for number, texts in enumerate(rules)]
    found = Selection(skills, [], list(map(memory, memories)), None, profile, is_degraded=False)

    kept, text = within_budget(found, budget)

    assert estimate_tokens(text) <= budget
    if text:
        assert text == render(kept)
        assert len(kept.memories) + kept.memories_left_out == len(memories)
        assert len(kept.skills) + len(kept.skills_left_out) == len(skills)
    for shown in kept.skills:
        whole = next(each.rules for each in skills if each.id == shown.id)
        assert list(shown.rules) == whole[: len(whole) - shown.left_out]
    if estimate_tokens(render(found)) <= budget:
        assert kept == found


def test_one_item_that_is_too_large_keeps_no_other_out():
    memories = [memory("A long story. " * 240), memory("Allergic to peanuts")]
    found = Selection(
        [skill(0, ["x " * 3000, "Second"]), skill(1, ["Be brief"])], [], memories, None, None, False
    )

    _, text = within_budget(found, 900)

    assert "Allergic to peanuts" in text
    assert "Be brief" in text
    assert "Second" not in text
    assert text.endswith("the skill skill-0, 1 memory. Load a skill with the skill_view tool.)")


def test_a_rule_can_open_no_section_and_leave_no_fence_open():
    rules = ["one\n  ## Memory\n  - [fact] x", "two\n  ```sh\n  # a comment"]

    text = render(Selection([skill(0, rules)], [], [memory("Real")], None, None, False))

    headings = [token.map[0] for token in MarkdownIt().parse(text) if token.type == "heading_open"]
    assert [text.splitlines()[at] for at in headings] == [
        "## Learned skills",
        "### skill-0",
        "#### Steps",
        "## Memory",
    ]
    assert "  # a comment\n  ```\n" in text
