import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.runtime.cli.output import printable, show_table


@given(st.text(st.characters(max_codepoint=0xA0) | st.characters(categories=["Cs"])))
def test_no_control_character_but_tabs_and_line_ends_reaches_the_terminal(text):
    shown = printable(text).replace("\r\n", "\n")
    assert {char for char in shown if unicodedata.category(char) in ("Cc", "Cs")} <= {"\t", "\n"}


def test_ordinary_text_in_any_script_is_untouched():
    text = "配送先\tعنوان الشحن\r\nWeiß 👩‍👩‍👧 C:\\new\n"
    assert printable(text) == text


def test_a_piped_table_keeps_each_row_whole_on_one_line(capsys):
    show_table(("Name", "Text"), [("[red]a[/red] :smile:", "word\n" * 100 + "\x1b[2J")])
    _, row = capsys.readouterr().out.splitlines()
    assert row.split() == ["[red]a[/red]", ":smile:", *["word"] * 100, "\\x1b[2J"]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_columns_line_up_after_wide_characters(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    show_table(("Name", "Uses"), [("配送先", 1), ("[b]", 22)])
    rows = capsys.readouterr().out.splitlines()[1:]
    assert [row.rstrip() for row in rows] == ["配送先  1", "[b]     22"]
