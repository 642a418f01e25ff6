import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.workspace.sections import MAX_SECTION, cut_sections


def bodies(text):
    return [section.partition("\n")[2] for section in cut_sections("a.md", text)]


def test_a_section_names_its_file_and_the_headings_above_it():
    text = (
        "Intro\n\n# Ops\n\n## Deploy\nUse blue.\n\n```sh\n# not a heading\n```\n\nBackup\n------\nNightly.\n"
    )

    assert cut_sections("a.md", text) == [
        "a.md\nIntro",
        "a.md > Ops > Deploy\nUse blue.\n\n```sh\n# not a heading\n```",
        "a.md > Ops > Backup\nNightly.",
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_front_matter_is_left_out_however_the_file_was_saved(mark, newline):
    text = mark + "---\ntitle: Ops\ntags:\n  - a\n---\n# Ops\nUse blue.\n".replace("\n", newline)
    assert cut_sections("a.md", text) == ["a.md > Ops\nUse blue."]


def test_text_between_two_horizontal_lines_is_not_front_matter():
    assert bodies("---\nUse blue.\n\n---\n") == ["Use blue."]


@pytest.mark.parametrize(
    "unfilled",
    [
        "",
        "- **Name:**",
        "- **Name**:\n  _(pick one)_",
        "- [ ]\n-\n",
        "<!-- write here -->\n\n- Prefer ...",
        "- [Manual](/concepts/manual)",
        "***",
    ],
)
def test_an_unfilled_template_gives_nothing(unfilled):
    assert cut_sections("a.md", f"# Who am I?\n\n## Open tasks\n\n{unfilled}\n") == []


@pytest.mark.parametrize(
    "filled",
    [
        "- **Name:** Pip",
        "- **Notes:**\n  - Likes tea",
        "<!-- status: superseded -->\n- Prefer tea",
        "<!-- a --> Prefer tea <!-- b -->",
        "[manual]: https://example.org/manual",
        "- [Deploy](docs/deploy.md)",
    ],
)
def test_what_is_filled_in_is_kept(filled):
    assert bodies(f"# Me\n{filled}\n") == [filled]


@pytest.mark.parametrize("heading", ["Renew the certificate by Friday", "金曜日までに証明書を更新する"])
def test_a_heading_that_says_something_is_kept_without_a_body(heading):
    assert cut_sections("a.md", f"## {heading}\n") == [f"a.md > {heading}"]


def test_a_long_list_is_cut_between_its_items():
    items = [f"- Room {number} has a door\n  and a window" for number in range(200)]

    found = bodies("# Rooms\n" + "\n".join(items))

    assert len(found) > 1
    assert all(body.startswith("- Room") for body in found)
    assert "\n".join(found) == "\n".join(items)


def test_a_line_with_nowhere_to_cut_is_still_kept_whole():
    line = "".join(map(str, range(5000)))
    assert "".join(bodies(line)) == line


LEADS = ["", "\n", "# ", "### ", "- ", "1. ", "> ", "    ", "```\n", "===\n", "---\n", "| ", "[ref]: "]


@given(st.lists(st.tuples(st.sampled_from(LEADS), st.sampled_from([1, 3, 40, 900])), max_size=12))
def test_no_word_is_lost_and_no_section_is_too_long(shapes):
    lines = [(lead, [f"w{row}x{at}" for at in range(count)]) for row, (lead, count) in enumerate(shapes)]

    sections = cut_sections("a.md", "\n".join(lead + " ".join(words) for lead, words in lines))

    assert {word for _, words in lines for word in words} <= set(" ".join(sections).split())
    assert all(len(section) <= MAX_SECTION for section in sections)


def test_a_label_as_long_as_a_section_still_leaves_room_for_the_text():
    path = "a" * MAX_SECTION

    assert cut_sections(path, "Likes tea") == [f"{path}\nLikes tea"]
