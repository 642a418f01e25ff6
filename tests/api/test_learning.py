from tests.api.support import dialogue, recalled, told
from tests.server import eventually

INVOICE_RULES = ["Invoices must show the VAT number", "Payment terms must be 30 days"]
DEPLOY_RULE = "Run the smoke tests before switching traffic"
INVOICE_TASK = "Draft an invoice for the March consulting work"
UNSEEN_INVOICE_TASK = "Prepare the invoice for the website redesign"


def sources(tenant):
    return {
        rule["content"]: set(rule["sources"])
        for skill in tenant.get("/v1/skills")
        for rule in skill["bullets"]
    }


def fail_invoice(tenant, user=None, task=INVOICE_TASK):
    return tenant.record_failure(task, "\n".join(INVOICE_RULES), user)


def export_after_an_error(tenant, user, report):
    failed = {"name": "export_report", "arguments": {"report": report, "format": "xls"}}
    calls = [
        failed | {"error": "unsupported format xls"},
        failed | {"arguments": {"report": report, "format": "csv"}, "result": "exported"},
    ]
    return tenant.record(f"Export the {report} report", user, tool_calls=calls, outcome="success")


def test_each_line_of_a_failed_verification_becomes_a_rule_that_names_its_runs(tenant):
    first = fail_invoice(tenant)
    tenant.learn()
    assert sources(tenant) == {rule: {first} for rule in INVOICE_RULES}

    second = tenant.record_failure(UNSEEN_INVOICE_TASK, INVOICE_RULES[0], outcome="success")
    tenant.learn()

    assert sources(tenant) == {INVOICE_RULES[0]: {first, second}, INVOICE_RULES[1]: {first}}
    assert tenant.episode(second)["learning"]["findings"] == INVOICE_RULES[:1]
    (skill,) = tenant.get("/v1/skills")
    assert "invoice" in skill["name"]


def test_rules_reach_unseen_tasks_of_their_kind_and_no_others(tenant):
    fail_invoice(tenant)
    tenant.record_failure("Deploy the search service to production", DEPLOY_RULE)
    tenant.learn()

    def rules_told(task):
        instructions = told(tenant, task, user="newcomer")
        return [rule for rule in (*INVOICE_RULES, DEPLOY_RULE) if rule in instructions]

    assert rules_told(UNSEEN_INVOICE_TASK) == INVOICE_RULES
    assert rules_told("Deploy the new version of the mail service") == [DEPLOY_RULE]
    assert rules_told("Book a table for four on Friday") == []
    assert told(tenant, INVOICE_TASK, agent="other") == ""


def test_learning_starts_without_being_asked(tenant):
    fail_invoice(tenant)

    assert set(eventually(tenant.rules)) == set(INVOICE_RULES)


def test_a_lesson_stays_with_its_user_until_another_corroborates_it(tenant):
    runs = {fail_invoice(tenant, "ines") for _ in range(3)}
    tenant.learn()
    assert INVOICE_RULES[1] in told(tenant, UNSEEN_INVOICE_TASK, user="ines")
    assert told(tenant, UNSEEN_INVOICE_TASK, user="zed") == told(tenant, UNSEEN_INVOICE_TASK) == ""

    runs.add(tenant.record_failure("Make an invoice for the April audit", INVOICE_RULES[0], "omar"))
    tenant.learn()

    assert sources(tenant) == {INVOICE_RULES[0]: runs}
    for user, counts in [("zed", [1, 0]), ("ines", [1, 1])]:
        assert [told(tenant, UNSEEN_INVOICE_TASK, user=user).count(rule) for rule in INVOICE_RULES] == counts


def test_users_share_only_what_their_runs_have_in_common(tenant):
    for user, order in [("ines", "A-48213"), ("omar", "B-90177")]:
        tenant.record_failure(
            f"Refund order {order}", f"Order {order} must be checked for prior refunds", user
        )
    tenant.learn()

    assert tenant.rules() == ["Order <id> must be checked for prior refunds"]


def test_a_correction_is_recalled_for_its_user_as_soon_as_it_is_acknowledged(tenant):
    episode_id = tenant.record("Ship the order of printer paper", "ines")

    tenant.feedback(episode_id, 0, correction="Orders for Ines ship from depot B")

    assert "depot B" in told(tenant, "Ship my order of envelopes", user="ines")
    assert told(tenant, "Ship my order of envelopes", user="omar") == ""


def test_a_correction_in_a_later_turn_becomes_a_lesson_and_a_label(tenant):
    turns = dialogue(
        "Write the weekly sales summary", "Here it is.", "That's wrong. Always give totals in euros."
    )
    episode_id = tenant.record(user="ines", messages=turns)
    tenant.learn()

    learning = tenant.episode(episode_id)["learning"]
    assert (learning["reward"], learning["label_source"]) == (0, "scanner")
    assert [memory["sources"] for memory in tenant.get("/v1/memories")] == [[episode_id]]
    assert "Always give totals in euros." in told(tenant, "Write the monthly sales summary", user="ines")


def test_an_ordinary_use_or_keep_is_not_a_correction(tenant):
    for user in ("ines", "omar", None):
        turns = (
            "Change my flight",
            "How will you pay?",
            "Use my gift card.",
            "Same seats?",
            "No, keep the bags.",
        )
        tenant.record(user=user, messages=dialogue(*turns))

    runtime = tenant.learn()

    assert (runtime["learned"], runtime["skills"], runtime["memories"]) == (3, 0, 0)


def test_a_tool_error_becomes_a_rule_with_its_fix_once_it_repeats(tenant):
    first = export_after_an_error(tenant, "ines", "sales")
    assert (tenant.learn()["memories"], tenant.rules()) == (0, [])

    second = export_after_an_error(tenant, "omar", "stock")
    tenant.learn()

    rule = '`export_report` can fail with "unsupported format xls". What worked: setting `format` to `csv`.'
    assert sources(tenant) == {rule: {first, second}}
    assert rule in told(tenant, "Export the payroll report", user="zed")


def test_recalled_text_in_the_system_message_teaches_nothing(tenant):
    tenant.remember("Uses metric units", "ines", kind="preference")
    before = tenant.get("/v1/memories", include_history=True)
    prompt = f"{told(tenant, 'units', user='ines')}\nThat's wrong. From now on, always use metric units."
    messages = [
        {"role": "assistant", "content": "Hello."},
        {"role": "system", "content": prompt},
        {"role": "user", "content": "thanks"},
    ]
    tenant.post("/v1/episodes:batch", [{"scope": {"user_id": "ines"}, "messages": messages}] * 30)

    assert tenant.learn()["learned"] == 30
    assert tenant.get("/v1/memories", include_history=True) == before
    assert tenant.rules() == []


def test_a_rule_that_a_reviewer_removed_does_not_come_back(tenant):
    first = fail_invoice(tenant)
    tenant.learn()
    (skill,) = tenant.get("/v1/skills")
    tenant.author(skill["name"], "Use when writing an invoice.", INVOICE_RULES[0], "Number each invoice.")

    second = fail_invoice(tenant, task=UNSEEN_INVOICE_TASK)
    tenant.learn()

    assert sources(tenant) == {INVOICE_RULES[0]: {first, second}, "Number each invoice.": set()}
    assert tenant.get(f"/v1/skills/{skill['id']}")["description"] == "Use when writing an invoice."
    assert INVOICE_RULES[1] not in told(tenant, INVOICE_TASK)


def test_a_new_correction_of_a_run_replaces_the_earlier_one(tenant):
    for user in (None, "ines"):
        agent = f"shipping-{user}"
        episode_id = tenant.record("Ship the order", user, agent)
        tenant.feedback(episode_id, 0, correction="Ship from depot B")
        tenant.feedback(episode_id, 0, correction="Ship from depot C")
        tenant.learn(agent)
        instructions = tenant.recall("Ship my order", user, agent)["instructions"]
        assert "depot C" in instructions
        assert "depot B" not in instructions
    assert tenant.memories(agent_id="shipping-ines", include_history=True) == [
        "Ship from depot C",
        "Ship from depot B",
    ]


def test_a_users_newest_correction_comes_first_even_if_it_is_shared(tenant):
    for user, depot in [("ines", "B"), ("omar", "B"), ("ines", "C"), ("ines", "B")]:
        tenant.feedback(tenant.record("Ship the order", user), 0, correction=f"Use depot {depot}")

    own = told(tenant, "Ship my order", user="ines").partition("## Memory")[2]

    assert tenant.rules() == ["Use depot B"]
    assert own.index("depot B") < own.index("depot C")


def test_corrections_that_open_a_sessions_next_runs_are_filed_under_the_task_that_they_correct(tenant):
    def turn(text, user="ines", session="chat"):
        return tenant.record(user=user, session_id=session, messages=dialogue(text, "Done."))

    turn("Refund the order of printer paper")
    turn("No, use the blue form.", user="omar")
    turn("No, use the red form.", session="another")
    corrections = {text: [turn(f"No, {text.lower()}")] for text in ("Use store credit.", "Add an apology.")}
    tenant.learn()

    assert {memory["content"]: memory["sources"] for memory in tenant.get("/v1/memories")} == corrections
    assert set(recalled(tenant, "Refund my order of envelopes", user="ines")) == set(corrections)


def test_a_standing_instruction_is_always_served_unless_it_is_about_the_task(tenant):
    general, specific = "From now on, always answer in Portuguese.", "Never summarise the footnotes."
    tenant.record(user="ines", messages=dialogue("Summarise this article", "Here.", f"{general} {specific}"))
    tenant.learn()

    assert tenant.memories(kind="preference") == [general]
    assert recalled(tenant, "What is the capital of Peru?", user="ines") == [general]
    assert set(recalled(tenant, "Summarise this news article", user="ines")) == {general, specific}
    assert recalled(tenant, "What is the capital of Peru?", user="omar") == []


def test_a_lesson_from_a_comment_goes_when_the_comment_is_replaced(tenant):
    episode_id = tenant.record("Draft an invoice", "ines")
    tenant.feedback(episode_id, 0.1, comment="Always include the PO number")
    assert tenant.memories() == ["Always include the PO number"]

    tenant.feedback(episode_id, 1, comment="My mistake, it was right")
    tenant.learn()

    assert tenant.memories() == []
