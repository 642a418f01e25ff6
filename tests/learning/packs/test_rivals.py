import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.packs.rivals import are_rivals, restates

PARAPHRASES = [
    (
        "Always confirm the order number before issuing a refund.",
        "Before issuing a refund, always confirm the order number.",
    ),
    (
        "Refunds take five business days to reach the customer.",
        "It takes five business days for a refund to reach the customer.",
    ),
    ("The office closes at 6 pm on Fridays.", "On Fridays the office closes at 6 pm."),
    (
        "Confirm the order number before issuing a refund.",
        "Before issuing any refund, make sure to verify the order number.",
    ),
    ("Use metric units in all reports.", "All reports should use metric units."),
    ("The staging database is reset every night.", "Every night the staging database gets reset."),
    (
        "Escalate billing disputes to the finance team.",
        "Billing disputes should be escalated to the finance team.",
    ),
    ("Always attach the receipt to an expense claim.", "Always attach the receipt to the expense claim."),
]
RIVALS = [
    ("Backups are enabled for the staging database.", "Backups are now disabled for the staging database."),
    ("Email alerts are on for the billing service.", "Email alerts are off for the billing service."),
    ("Alice reports to Bob.", "Bob reports to Alice."),
    ("Transfer spare funds from savings to checking.", "Transfer spare funds from checking to savings."),
    ("The standup is held in the morning on weekdays.", "The standup is held in the evening on weekends."),
    ("Run the tests before the migration.", "Run the tests after the migration."),
    ("All refunds need a manager's approval.", "Some refunds need a manager's approval."),
    (
        "Standard delivery takes 5 days and express takes 2 days.",
        "Standard delivery takes 2 days and express takes 5 days.",
    ),
    ("Refunds take five business days.", "Refunds take ten business days."),
    ("The office closes at 6 pm on Fridays.", "On Fridays the office opens at 6 pm."),
    ("Orders over 50 euros ship for free.", "Shipping is free for orders under 50 euros."),
    ("The customer prefers email over phone calls.", "The customer prefers phone calls over email."),
    (
        "Backups are enabled for the staging database.",
        "For the staging database, backups have been turned off.",
    ),
    ("Invoices are sent on the first day of each month.", "We send invoices on the last day of every month."),
    ("Refunds are allowed for sale items.", "Refunds are no longer allowed for sale items."),
    ("Refunds are allowed for sale items.", "Refunds are rarely allowed for sale items."),
    ("A refund needs a receipt and an ID.", "A refund needs a receipt or an ID."),
    ("Refunds go to the original card.", "Refunds go to the original bank account."),
]


@pytest.mark.parametrize(("older", "newer"), PARAPHRASES)
def test_a_paraphrase_can_be_served_in_place_of_the_original(older, newer):
    assert restates(newer, older, similarity=0.9)


@pytest.mark.parametrize(("one", "other"), RIVALS)
def test_a_rival_never_takes_the_others_place_however_close_their_vectors(one, other):
    assert not restates(one, other, similarity=1)
    assert not restates(other, one, similarity=1)


@given(st.text())
def test_any_sentence_restates_itself(text):
    assert restates(text, text, similarity=1)


@given(st.text(), st.integers(0, 999), st.integers(1, 999))
def test_sentences_that_differ_in_a_number_are_rivals(text, number, step):
    frame = "".join(each for each in text if not each.isdigit())
    assert are_rivals(f"{frame} {number}", f"{frame} {number + step}")
