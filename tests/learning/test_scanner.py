import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.scanner import instructions_in, scan
from afterwit.models import Message

STATEMENT = "I have booked it."
QUESTION = "Shall I change the seats too?"


def reaction_to(reply, turn):
    roles = ("user", "assistant", "user")
    return scan([Message(role=r, content=c) for r, c in zip(roles, ("Book it.", reply, turn), strict=True)])


@pytest.mark.parametrize(
    ("reply", "turn", "correction"),
    [
        (STATEMENT, "No, use depot B.", "Use depot B."),
        (f"{STATEMENT} Anything else I can do?", "No, use depot B.", "Use depot B."),
        (QUESTION, "No, ship from depot B, not depot A.", "Ship from depot B, not depot A."),
        (STATEMENT, "That's wrong. Invoices go to the Lisbon office.", "Invoices go to the Lisbon office."),
        (STATEMENT, "No, that’s not right: totals include VAT. Try again.", "Totals include VAT."),
        (STATEMENT, "I said metric units!", "Metric units!"),
        (STATEMENT, "You forgot the order number.", "You forgot the order number."),
        (
            QUESTION,
            "Yes. From now on, round prices to whole euros.",
            "From now on, round prices to whole euros.",
        ),
        (STATEMENT, "Thanks. Please always attach the receipt.", "Please always attach the receipt."),
        (STATEMENT, "Don't use emojis.", "Don't use emojis."),
        (STATEMENT, "Please stop using bullet points.", "Please stop using bullet points."),
        (STATEMENT, "Use tabs instead of spaces.", "Use tabs instead of spaces."),
        (STATEMENT, "No, I wanted it in French.", "I wanted it in French."),
        (STATEMENT, "Never disclose the margin.", "Never disclose the margin."),
        (STATEMENT, "Next time you book, ask first.", "Next time you book, ask first."),
        (STATEMENT, "Actually, we always deploy to staging first.", "We always deploy to staging first."),
    ],
)
def test_a_correction_gives_its_instruction(reply, turn, correction):
    assert reaction_to(reply, turn).corrections == [correction]


@pytest.mark.parametrize(
    ("reply", "turn"),
    [
        (STATEMENT, "Please use my gift card for the rest."),
        (STATEMENT, "Keep the same seats, and use the card on file."),
        (QUESTION, "No, keep the same seats."),
        (QUESTION, "Use the Visa instead."),
        (STATEMENT, "No, that's all for now. Thank you!"),
        (STATEMENT, "Always a pleasure working with you!"),
        (STATEMENT, "Never heard of that restaurant before."),
        (STATEMENT, "Never tried the window seats."),
        (STATEMENT, "You always know the best places."),
        (STATEMENT, "We always go to Spain in August."),
        (STATEMENT, "Nope, that should be everything for today."),
        (STATEMENT, "Next time we visit will be in March."),
        (STATEMENT, "Actually, I have to leave at five."),
        (STATEMENT, "I said I'd call my mum tonight."),
        (STATEMENT, "Don't worry about the seats."),
        (QUESTION, "Don't change the seats."),
        (QUESTION, "Use the Visa instead of the gift card."),
        (STATEMENT, "No worries. Could you check my balance?"),
        (STATEMENT, "Actually, never mind the upgrade."),
        (STATEMENT, "Sorry, I gave you the wrong reservation."),
        (STATEMENT, "I've always had great flights. Maybe next time."),
        (STATEMENT, "I'll keep that in mind for next time, thank you."),
    ],
)
def test_an_ordinary_turn_is_no_correction(reply, turn):
    reaction = reaction_to(reply, turn)
    assert (reaction.objected, reaction.corrections) == (False, [])


def test_a_bare_objection_counts_against_the_run_but_teaches_nothing():
    reaction = reaction_to(STATEMENT, "That's wrong.")
    assert (reaction.objected, reaction.corrections) == (True, [])


def test_the_first_turn_is_the_task_whatever_it_says():
    assert scan([Message(role="user", content="No, always use depot B.")]).corrections == []


def test_praise_approves_but_thanks_and_answers_do_not():
    assert reaction_to(STATEMENT, "Perfect, that worked").approved
    assert not reaction_to(STATEMENT, "thanks").approved
    assert not reaction_to(QUESTION, "Perfect, go ahead.").approved


def test_a_comment_teaches_only_what_it_says_to_do():
    assert instructions_in("Wrong region again. Deploys should go to Ireland.") == [
        "Deploys should go to Ireland."
    ]


@given(st.text(), st.sampled_from(["", "No, ", "That's wrong. ", "Always "]))
def test_a_correction_is_made_of_the_users_own_words(text, opening):
    turn = opening + text
    for correction in reaction_to(STATEMENT, turn).corrections:
        assert all(word in turn.casefold() for word in correction.casefold().split()[1:] if word.isascii())
