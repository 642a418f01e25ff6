import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.runtime.importing import memories
from afterwit.runtime.importing.entries import FileError, Memory
from afterwit.runtime.importing.fields import FieldNames
from afterwit.runtime.importing.times import ANY_ORDER
from tests.runtime.importing.support import source_of


def read(text, **options):
    """Each memory as its user, content and day, and each other entry as its reason."""
    return [
        (m.scope.user_id, m.content, m.valid_from and f"{m.valid_from:%F}")
        if (m := entry.memory if isinstance(entry, Memory) else None)
        else f"{entry.line}: {entry.reason}"
        for entry in memories.read(source_of(text, **options))
    ]


@given(
    contents=st.lists(st.text('ab ,;|\t"\né').map(lambda text: f"Likes {text}."), min_size=1, max_size=4),
    delimiter=st.sampled_from(",;\t|"),
    above=st.sampled_from(["", "sep={0}\n", "Notes, March{0}{0}\n\n", "Memory\n"]),
    header=st.sampled_from([("user_id", "content"), ("User ID", " CONTENT"), ("userId", "Memory")]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_how_a_table_was_saved_changes_nothing(contents, delimiter, above, header, line_end):
    file = io.StringIO()
    rows = [header, *(("ines", content) for content in contents), ("", "")]
    csv.writer(file, delimiter=delimiter, lineterminator=line_end).writerows(rows)
    assert read(above.format(delimiter) + file.getvalue()) == [("ines", text, None) for text in contents]


def test_a_table_without_a_user_column_needs_to_be_told_whose_it_is():
    text = "customer,content\nines,Is vegan\n"
    with pytest.raises(FileError, match=r"no user column; its columns are `customer`.*--shared"):
        read(text)
    assert read(text, names=FieldNames(user="Customer")) == [("ines", "Is vegan", None)]
    assert read(text, user_id="omar")[1] == ("omar", "Is vegan", None)
    with pytest.raises(FileError, match="has no column `client`"):
        read(text, names=FieldNames(user="client"), is_shared=True)


@pytest.mark.parametrize("rest", ["", ",", ", ", ",NULL", ",#N/A"])
def test_a_blank_user_is_everyone_only_when_asked(rest):
    text = f"content,user\nIs vegan{rest}\n"
    assert read(text)[0].startswith("2: names no user")
    assert read(text, is_shared=True) == [(None, "Is vegan", None)]


def test_one_clear_date_settles_the_column_and_otherwise_an_option_must():
    text = "user,content,date\nines,Moved,03/04/2024\n"
    assert read(f"{text}ines,Wed,25/04/2024")[0][2] == "2024-04-03"
    assert read(f"{text}ines,Wed,04/25/2024")[0][2] == "2024-03-04"
    assert read(text, date_orders=ANY_ORDER & {"dmy"})[0][2] == "2024-04-03"
    with pytest.raises(FileError, match=r"line 2: `03/04/2024`.*--date-order dmy \(2024-04-03\) or mdy"):
        read(text)
    with pytest.raises(FileError, match=r"line 4: .* another order"):
        read(f"{text}ines,Wed,25/04/2024\nines,Left,04/25/2024")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("ines,fact,Likes tea, not coffee", "more cells than the header"),
        ('ines,fact,"Likes" tea', "check its quotes"),
        ("ines,rumour,Likes tea", "kind: Input should be"),
        ("ines,fact,", "must not be blank"),
        ("1.23457E+11,fact,Likes tea", "a spreadsheet rounded"),
        ("ines,fact,Lives in K\udcf6ln", "--encoding"),
    ],
)
def test_a_bad_row_names_its_cause_and_costs_no_other(row, reason):
    bad, good = read(f"user,kind,content\n{row}\nomar,Preference,Likes rice")
    assert bad.startswith("2: ")
    assert reason in bad
    assert good == ("omar", "Likes rice", None)
