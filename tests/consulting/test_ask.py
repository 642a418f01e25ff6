import pytest

from tests.scripted_model import Body, Status, Stop


def ask(tenant, question, user="ines"):
    return tenant.http.post("/v1/ask", json={"scope": {"user_id": user}, "question": question})


def test_an_answer_cites_only_evidence_that_the_model_was_given(tenant, model):
    own = tenant.remember("Refunds go to her Visa", "ines")
    foreign = tenant.remember("Refunds go to his bank", "omar")
    tenant.author("refunds", "Use for refunds.", "Refund to the original method.")
    rule = tenant.get("/v1/skills/refunds")["bullets"][0]["id"]
    model.ask = {"answer": "To her Visa.", "evidence": [own, "mem_invented", foreign, rule, own, "profile"]}

    answer = ask(tenant, "Where do refunds go?").json()

    assert answer == {"answer": "To her Visa.", "evidence": [own, rule]}
    assert "bank" not in model.calls[-1].user


def test_with_no_evidence_the_model_is_not_asked(tenant, model):
    response = ask(tenant, "Where do refunds go?")

    assert (response.status_code, response.json()["evidence"], model.requests) == (200, [], [])


def test_the_question_and_the_answer_are_redacted(tenant, model):
    tenant.remember("A card is on file", "ines")
    model.ask = {"answer": "Yes, 5555 5555 5555 4444.", "evidence": []}

    answer = ask(tenant, "is card 4111 1111 1111 1111 on file").json()["answer"]

    assert model.shown("ask")[0]["question"] == "is card [CARD] on file"
    assert answer == "Yes, [CARD]."


@pytest.mark.parametrize(
    "reply",
    [
        {"answer": None, "evidence": ["internal"]},
        {"answer": " ", "evidence": []},
        Status(500, "internal host name", retry_after=0),
        Status(400, "internal host name"),
        Body("<html>internal host name</html>"),
        Stop("refusal", "internal policy"),
    ],
    ids=["null", "blank", "500", "400", "page", "refusal"],
)
def test_no_answer_is_a_503_that_quotes_nothing_of_the_provider(tenant, model, reply):
    tenant.remember("A card is on file", "ines")
    model.ask = reply

    response = ask(tenant, "Is a card on file?")

    assert response.status_code == 503
    assert "internal" not in response.text
