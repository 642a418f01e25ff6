from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.skill_document import Passage
from afterwit.models import MemoryKind, Section
from afterwit.retrieval.budget import within_budget
from afterwit.retrieval.instructions import estimate_tokens, render
from afterwit.retrieval.shown import Selection, ShownMemory, ShownRule, ShownSkill
from afterwit.service.memories import new_memory
from afterwit.service.skills import blank_skill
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
    assert text == render(kept)
    if text:
        assert len(kept.memories) + kept.memories_left_out == len(memories)
        assert len(kept.skills) + len(kept.skills_left_out) == len(skills)
    for shown in kept.skills:
        whole = next(each.rules for each in skills if each.id == shown.id)
        assert list(shown.rules) == whole[: len(whole) - shown.left_out]
    if estimate_tokens(render(found)) <= budget:
        assert kept == found
