import difflib
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.skill_document import (
    Rule,
    SkillDocumentError,
    compose,
    from_body,
    outline,
    parse,
    revise,
    rule_id,
)
from afterwit.models import Section
from afterwit.models.fields import clean_text
from tests.public_data import public_data

HEAD = '---\nname: refunds\ndescription: Handle refunds.\nmetadata:\n  version: "1"\n---\n'
BODY = """
# Refunds

## Workflow

1. Verify identity
   - If it fails, stop
2. Look up the order:

   ```sh
   # not a heading
   shop find
   ```
3. Verify identity
4. Verify identity

### Limits

| Plan | Days |
|---|---|
| Pro | 90 |

## Common mistakes

Never guess.

```sh
shop refund --all
```
"""
LEARNED = Rule("b-0000abcd", Section.steps, "Quote the order number")


def rule(content, section=Section.steps):
    return Rule(rule_id(content), section, content)


def changes(before, after):
    lines = difflib.ndiff(before.text.split("\n"), after.text.split("\n"))
    return [line for line in lines if line[0] in "+-"]


def front_matter(document):
    """As the reference parser finds it: up to the next `---`, wherever that is."""
    return yaml.safe_load(document.text.split("---", 2)[1])


def test_an_authored_skill_keeps_its_headings_numbers_code_and_tables():
    document = parse(HEAD + BODY)
    assert document.text == HEAD + BODY
    assert [(passage.headings, passage.markdown) for passage in outline(document)] == [
        (("Workflow",), "1. Verify identity\n   - If it fails, stop"),
        (("Workflow",), "2. Look up the order:\n\n   ```sh\n   # not a heading\n   shop find\n   ```"),
        (("Workflow",), "3. Verify identity"),
        (("Workflow",), "4. Verify identity"),
        (("Workflow", "Limits"), "| Plan | Days |\n|---|---|\n| Pro | 90 |"),
        (("Common mistakes",), "Never guess."),
        (("Common mistakes",), "```sh\nshop refund --all\n```"),
    ]
    assert [rule.section for rule in document.rules] == ["steps"] * 5 + ["pitfalls", "snippets"]
    assert document.rules[0].content == "Verify identity\n- If it fails, stop"
    assert len({rule.id for rule in document.rules}) == 7


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_from_another_editor_reads_like_a_clean_one(newline):
    text = "\ufeff" + (HEAD + BODY).replace("\n", newline)
    assert parse(text) == replace(parse(HEAD + BODY), text=text)


@pytest.mark.parametrize(
    "body", ["返品は三十日以内に受け付けます。", "```\n# open\n\n- to the end", "[docs]: https://example.com"]
)
def test_any_text_is_a_rule(body):
    document = from_body("refunds", "Handle refunds.", body, version=1)
    assert document.text.endswith(body)
    assert [rule.content for rule in document.rules] == [body]


def test_an_id_comes_from_its_comment_then_a_known_rule_then_the_content():
    known = [Rule("b-00000001", Section.notes, "one"), Rule("b-00000002", Section.notes, "two")]
    body = "- one\n- two\n- three <!-- b-00000001 -->\n  - nested\n- copy <!-- b-00000001 -->"
    ids = [rule.id for rule in parse(HEAD + body, known).rules]
    assert ids == [rule_id("one"), "b-00000002", "b-00000001", rule_id("copy")]


@pytest.mark.parametrize(
    ("lines", "description", "tags"),
    [
        ("description: >\n  Use when\n  late.\nlicense: MIT\nodd: [1]", "Use when late.", ()),
        ('description: Refunds: use when "late" #1\ntags: [a, b]', 'Refunds: use when "late" #1', ("a", "b")),
        ('description: "Late" refunds\nargument-hint: [order] [reason]', '"Late" refunds', ()),
        ("description: 2024\nmetadata:\n  hermes:\n    tags: [x]", "2024", ("x",)),
        ("description: a --- b\nmetadata: {tags: 'a, b'}", "a --- b", ("a", "b")),
    ],
)
def test_front_matter_is_read_as_its_author_meant(lines, description, tags):
    document = parse(f"---\nname: 返品\n{lines}\n---")
    assert (document.name, document.description, document.tags) == ("返品", description, tags)
    revised = revise(document, version=2, description="New: text", add=[LEARNED])
    assert (revised.description, revised.tags, revised.rules) == ("New: text", tags, (LEARNED,))


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("# Refunds", 1, "must start with YAML front matter"),
        ("---\nname: a\n", 1, "no closing"),
        ("---\n---\n", 1, "must give `name` and `description`"),
        ("---\nname: a\n---\n", 1, "no `description`"),
        ("---\ndescription: a\nname: [a]\n---\n", 3, "`name` must be text"),
        ('---\r\nname: a\r\ndescription: "open\r\nlicense: MIT\r\n---\r\n', 3, "not YAML"),
        ("---\nname: a\ndescription: \x07\n---\n", 3, "control character"),
        pytest.param("---\nname: " + "[" * 2000 + "\n---\n", 1, "nested too deeply", id="nested"),
        pytest.param("---\nname: " + "a" * 40_000 + "\n---\n", 1, "longer than 32,000", id="long"),
    ],
)
def test_an_unreadable_skill_is_refused_with_the_line_and_reason(text, line, reason):
    with pytest.raises(SkillDocumentError, match=f"^line {line}: .*{reason}"):
        parse(text)


def test_a_composed_skill_has_afterwits_layout():
    rules = [Rule("b-00000001", Section.pitfalls, "Never guess."), LEARNED]
    assert compose("refunds", 'Refunds: use when "late" #1', rules, version=3, tags=["billing"]).text == (
        '---\nname: refunds\ndescription: "Refunds: use when \\"late\\" #1"\n'
        'metadata:\n  version: "3"\n  tags: "billing"\n  learned_by: afterwit\n---\n\n# refunds\n\n'
        "## Steps\n- Quote the order number <!-- b-0000abcd -->\n\n"
        "## Pitfalls\n- Never guess. <!-- b-00000001 -->\n"
    )


@pytest.mark.parametrize(
    ("name", "description", "rules", "reason"),
    [
        ("a--b", "d", [], "a name is"),
        ("a", " ", [], "a description is"),
        ("a", "d" * 1025, [], "a description is"),
        ("a", "d", [rule(" ")], "is blank"),
        ("a", "d", [LEARNED, LEARNED], "given twice"),
        ("a", "d", [replace(LEARNED, id="-->")], "not a rule id"),
    ],
)
def test_what_would_not_be_a_valid_skill_is_not_composed(name, description, rules, reason):
    with pytest.raises(SkillDocumentError, match=reason):
        compose(name, description, rules, version=1)


def test_one_added_rule_changes_that_line_and_the_version_only():
    before = parse((HEAD + "\n## Steps\n\n1. Verify\n2. Refund\n\n## Other\nText\n").replace("\n", "\r\n"))
    assert changes(before, revise(before, version=2, add=[LEARNED])) == [
        '-   version: "1"\r',
        '+   version: "2"\r',
        "+ 3. Quote the order number <!-- b-0000abcd -->\r",
    ]


@pytest.mark.parametrize(
    ("index", "content", "written"),
    [
        (2, "Check the passport", "3. Check the passport <!-- {} -->\n4."),
        (5, "Ask first.", "\n\nAsk first. <!-- {} -->\n\n"),
        (5, "Ask.\n\n# Then act", "\n\n- Ask.\n\n  # Then act\n  <!-- {} -->\n\n"),
        (6, "```\nshop\n```", "\n\n```\nshop\n```\n<!-- {} -->\n"),
    ],
)
def test_a_reworded_rule_keeps_its_place_form_and_id(index, content, written):
    before = parse(HEAD + BODY)
    rules = list(before.rules)
    rules[index] = replace(rules[index], content=content)
    after = revise(before, version=2, update=[rules[index]])
    assert list(after.rules) == rules
    assert written.format(rules[index].id) in after.text


def test_a_copied_line_does_not_inherit_the_id_of_a_removed_rule():
    before = parse(HEAD + "- one <!-- b-00000001 -->\n- two <!-- b-00000001 -->\n")
    assert revise(before, version=2, remove=["b-00000001"]).rules == before.rules[1:]


@pytest.mark.parametrize("comment", ["", " <!-- b-00000001 -->"])
def test_a_rule_added_after_an_open_fence_is_not_part_of_the_code(comment):
    before = parse(f"{HEAD}```{comment}\nshop find\n")
    after = revise(before, version=2, add=[LEARNED])
    assert after.rules == (replace(before.rules[0], content="```\nshop find\n```"), LEARNED)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ("", {}),
        ("metadata:\n", {}),
        ("metadata: {}\n", {}),
        ("metadata:\n    author: Ines # hers\n", {"author": "Ines"}),
        ("metadata:\n  version:\n  author: Ines\n", {"author": "Ines"}),
        ('metadata: { "a": {"b": 1} }\n', {"a": {"b": 1}}),
        ('metadata:\n  {\n    "a": 1,\n  }\n', {"a": 1}),
    ],
)
def test_the_version_goes_into_metadata_of_any_style(metadata, expected):
    document = parse(f"---\nname: a\ndescription: |\n  b\n{metadata}version: 1.0.0\n---\n")
    assert front_matter(revise(document, version=2, description="c")) == {
        "name": "a",
        "description": "c",
        "metadata": {**expected, "version": "2"},
        "version": "1.0.0",
    }


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"remove": ["b-00000009"]}, "no rule b-00000009"),
        ({"update": [replace(LEARNED, id="b-00000009")]}, "no rule b-00000009"),
        ({"add": [LEARNED]}, "already has a rule b-0000abcd"),
    ],
)
def test_an_edit_that_conflicts_names_the_rule(edit, reason):
    with pytest.raises(SkillDocumentError, match=reason):
        revise(compose("a", "b", [LEARNED], version=1), version=2, **edit)


SYNTAX = [
    *["\n", "\n", "\n\n", " ", "  ", "    ", "\t", "text", "- ", "* ", "1. ", "-", "--", "---", "===", "> "],
    *["# ", "## Steps", "## Notes", "```", "~~~", "<!--", "-->", "<!-- b-0000abcd -->", "<!-- -->", "a | b"],
    *["- " * 30, "> " * 30, "<pre>", "[a]: b"],
]
markdown = st.lists(st.sampled_from(SYNTAX) | st.text(max_size=2).map(clean_text), max_size=12).map("".join)
contents = markdown.map(lambda text: text.replace("\r", "\n").strip()).filter(bool)
rule_lists = st.lists(
    st.builds(rule, contents, st.sampled_from(Section)), max_size=6, unique_by=lambda r: r.id
)


@given(
    st.sampled_from(["refunds", "steps", "no", "123"]), contents, rule_lists, st.lists(markdown, max_size=3)
)
def test_whatever_is_composed_reads_back_the_same(name, description, rules, tags):
    document = compose(name, description, rules, version=1, tags=tags)
    assert parse(document.text) == document
    assert set(document.rules) == set(rules)
    assert (front_matter(document)["name"], front_matter(document)["description"]) == (name, description)
    assert all(isinstance(value, str) for value in front_matter(document)["metadata"].values())


@given(rule_lists, st.data())
def test_revising_a_composed_skill_equals_composing_the_result(rules, data):
    split = data.draw(st.integers(0, len(rules)))
    old, new = rules[:split], rules[split:]
    gone = {rule.id for rule in old if data.draw(st.booleans())}
    kept = [replace(rule, content=data.draw(contents)) for rule in old if rule.id not in gone]
    revised = revise(compose("a", "b", old, version=1), version=2, add=new, update=kept, remove=gone)
    assert revised == compose("a", "b", kept + new, version=2)


@given(st.lists(markdown, max_size=6).map("\n".join), contents, st.sampled_from(Section), st.data())
def test_an_edit_to_any_document_leaves_the_other_rules_alone(body, content, section, data):
    before = parse(HEAD + body)
    added = Rule("b-11111111", section, content)
    after = revise(before, version=2, add=[added])
    assert added in after.rules
    assert [rule.id for rule in after.rules if rule != added] == [rule.id for rule in before.rules]

    target = data.draw(st.sampled_from(after.rules))
    others = [rule for rule in after.rules if rule != target]
    assert list(revise(after, version=3, remove=[target.id]).rules) == others
    reworded = revise(after, version=3, update=[replace(target, content=data.draw(contents))])
    assert [rule for rule in reworded.rules if rule.id != target.id] == others


def published_skills():
    paths = sorted(public_data("skills").rglob("SKILL.md"))
    assert paths
    return [parse(path.read_bytes().decode()) for path in paths]


def test_no_line_of_a_published_skill_is_missing_from_its_outline():
    for document in published_skills():
        shown = {line.rstrip() for passage in outline(document) for line in passage.markdown.split("\n")}
        missing = {line.rstrip() for line in document.text.split("\n---\n", 1)[1].split("\n")} - shown
        assert all(line in ("", "---") or line.startswith("#") for line in missing), document.name


def test_a_published_skill_gains_a_learned_rule_and_a_version_and_nothing_else():
    expected = {"", "## Steps", "- Quote the order number <!-- b-0000abcd -->"}
    for before in published_skills():
        versioned = revise(before, version=1)
        assert all('"1"' in line or "metadata:" in line for line in changes(before, versioned)), before.name
        after = revise(versioned, version=1, add=[LEARNED])
        assert [rule for rule in after.rules if rule != LEARNED] == list(before.rules)
        added = {line.removeprefix("+ ") for line in changes(versioned, after)}
        assert added <= expected, before.name
        assert revise(after, version=1, remove=[LEARNED.id]) == versioned
