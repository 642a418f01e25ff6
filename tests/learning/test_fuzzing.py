"""Any input gives a result that can be stored, or an error of our own."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.findings import findings_in
from afterwit.learning.redaction import redact, redact_json
from afterwit.learning.run import Run
from afterwit.learning.skill_document import SkillDocumentError, outline, parse, renumbered
from afterwit.models import Feedback, Message, ToolCall, Verification
from afterwit.models.fields import clean_text
from afterwit.workspace.pointers import pointers_in
from afterwit.workspace.sections import MAX_SECTION, cut_sections
from tests.fuzzing import damaged, texts_of

MARKDOWN = texts_of(
    *(
        "\n",
        "\n\n",
        "#",
        "## Steps",
        "-",
        "1.",
        "    ",
        ">",
        "```",
        "---",
        "===",
        "|",
        "**Name:**",
        "<!--",
        "-->",
    ),
    *("<!-- b-0123abcd -->", "[[", "]]", "[a](", "%ff", "%00", "http://[", ")", "notes.md", "[a]:", "&#0;"),
).map(clean_text)
YAML = texts_of(
    *("\n", "\n  ", "name:", "description:", "tags:", "metadata:", "version:", "&a", "*a", "<<:", "!!binary"),
    *("?", "|", ">-", ",", "#", "%YAML", "...", r'"\0"', r'"\ud83d"', r'"\U99999999"', r"""'["\u0000"]'"""),
).map(clean_text)
REPORTS = texts_of(
    *("\n", "\n  ", "- ", "FAIL:", "ok", "|", "---", "E   ", "Traceback (most recent call last):", "Error:"),
    *(
        "Order 4411",
        "must",
        "never",
        "Always",
        "No,",
        "Ann Lee",
        "$5.00",
        "2024-03-25",
        "2 errors",
        "`id`",
        ";",
    ),
).map(clean_text)
SECRETS = texts_of(
    *(
        "password",
        "=",
        "Bearer",
        "ann@example.com",
        "@",
        "4111 1111 1111 1111",
        "+44 20 7946 0958",
        "%40",
        "://",
    ),
    *(
        "DE89 3704 0044 0532 0130 00",
        "sk-",
        "-----BEGIN PRIVATE KEY-----",
        "eyJ",
        r"\n",
        "phone",
        "123-45-6789",
    ),
)
REPLY = {"error": {"message": "Order 4411 must be signed"}, "checks": [{"status": "failed", "id": 4411}]}


def is_storable(*texts):
    return all(clean_text(text) == text for text in texts)


@given(
    st.sampled_from(["description:", "description: b\ntags:", "description: b\nmetadata:"]), YAML, MARKDOWN
)
def test_any_skill_document_is_read_or_refused(key, value, body):
    text = f"---\nname: a\n{key} {value}\n---\n{body}"
    with suppress(SkillDocumentError):
        document = parse(text)
        assert is_storable(document.name, document.description, *document.tags)
        assert parse(renumbered(text, 1, 2)).rules == document.rules


@given(MARKDOWN)
def test_any_markdown_is_the_body_of_a_skill(body):
    document = parse(f"---\nname: a\ndescription: b\n---\n{body}")

    assert len(outline(document)) == len({rule.id for rule in document.rules})


@given(MARKDOWN)
def test_any_note_gives_sections_that_fit_and_pointers_that_are_text(note):
    assert all(0 < len(section) <= MAX_SECTION for section in cut_sections("note.md", note))
    assert all(isinstance(pointer.target, str) for pointer in pointers_in(note))


@given(REPORTS | damaged(REPLY).map(json.dumps))
def test_any_verifier_message_gives_findings_that_can_be_stored(details):
    run = Run(task=details[:40], verification=Verification(passed=False, details=details))

    assert is_storable(*(finding.text for finding in findings_in(run, None, "ann")))


@given(REPORTS | damaged(REPLY).map(json.dumps), damaged(REPLY).map(json.dumps))
def test_any_tool_error_gives_findings_that_can_be_stored(error, arguments):
    calls = [
        ToolCall(name="sign", arguments=json.dumps(REPLY), error=error),
        ToolCall(name="look", result=error),
        ToolCall(name="sign", arguments=arguments, result="done"),
    ]

    for finding in findings_in(Run(tool_calls=calls), None, "ann"):
        assert is_storable(
            finding.text, *(value for _, value in (finding.fix.settings if finding.fix else ()))
        )


@given(REPORTS)
def test_any_reply_or_comment_gives_findings_that_can_be_stored(said):
    run = Run(messages=[Message(role="assistant", content="Done."), Message(role="user", content=said)])
    feedback = Feedback(score=0, comment=said, correction=None, source="user")

    assert is_storable(*(finding.text for finding in findings_in(run, feedback, "ann")))


@given(SECRETS.map(clean_text), damaged({"name": "password", "value": "hunter2", "type": "a", "phone": 5}))
def test_any_text_and_any_json_can_be_redacted(text, value):
    assert is_storable(redact(text))
    assert len(redact_json({text: value, "": 1} if text else {"a": value, "": 1})) == 2


def skill(front_matter="", body=""):
    return parse(f"---\nname: a\ndescription: b\n{front_matter}\n---\n{body}")


def test_escapes_in_front_matter_give_text_that_can_be_stored():
    assert skill(r'tags: ["\0", "\ud83d", "\ud83d\ude00"]').tags == ("\ufffd", "\ufffd", "😀")
    assert skill(r"""tags: '["\u0000"]'""").tags == ("\ufffd",)


def test_aliases_do_not_multiply_a_tag():
    assert skill("x: &a long\ntags: [*a, *a, *a]").tags == ("long",)


def test_a_very_long_heading_is_a_rule_and_is_not_repeated_for_each_below_it():
    heading = "## " + "a" * 301

    passages = outline(skill(body=f"{heading}\n- One\n"))

    assert [(each.headings, each.markdown) for each in passages] == [((), heading), ((), "- One")]


def test_only_the_last_fifty_corrections_of_a_run_are_read():
    turns = [("assistant", "Done."), ("user", "No, always use form {}.")]
    messages = [Message(role=role, content=text.format(n)) for n in range(60) for role, text in turns]

    findings = findings_in(Run(messages=messages), None, "ann")

    assert len(findings) == 50
    assert "59" in findings[-1].text
