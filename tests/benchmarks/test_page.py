import math
from xml.etree import ElementTree

import pytest

from benchmarks.__main__ import Benchmark
from benchmarks.page import PAGE, publish
from benchmarks.scores import Score, at_least, at_most, table

LATENCY = Score("Latency, ms", 12.34, peers={"Slow": 56.78, "Broken": math.nan})


def test_a_table_marks_what_is_missed_and_leaves_out_empty_columns():
    scores = [Score("Hits", 0.875, ".1%", at_least(0.9)), Score("Calls", 36, "d", at_most(36))]

    assert table(scores).splitlines() == [
        "|  | Afterwit | Target |",
        "|---|---|---|",
        "| Hits | 87.5% | at least 90.0%: **missed** |",
        "| Calls | 36 | at most 36 |",
    ]


@pytest.mark.parametrize("bar", [at_least(4), at_most(4)])
def test_a_ratio_to_a_peer_that_failed_meets_no_bar(bar):
    assert "| failed | " in table([Score("Ratio", math.nan, bar=bar)])
    assert not bar.is_met(math.nan)


def test_publishing_replaces_one_benchmarks_figures_and_plots_them(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Method\n<!-- speed -->\nold\n<!-- end -->\n<!-- memory -->\nkept\n<!-- end -->\n")

    publish("speed", [LATENCY], page)

    text = page.read_text()
    assert "old" not in text
    assert "| Latency, ms | 12.3 | Slow 56.8; Broken failed |" in text
    assert text.startswith("Method\n")
    assert text.endswith("(images/speed.svg)\n\n<!-- end -->\n<!-- memory -->\nkept\n<!-- end -->\n")
    words = set(ElementTree.parse(tmp_path / "images" / "speed.svg").getroot().itertext())
    assert {"Latency, ms", "Afterwit", "12.3", "Slow", "56.8", "failed"} <= words


@pytest.mark.parametrize("benchmark", Benchmark)
def test_the_manual_has_a_place_for_each_benchmark(benchmark, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE.read_text(encoding="utf-8"), encoding="utf-8")

    publish(benchmark, [Score("A figure", 1)], page)

    assert "| A figure | 1.0 |" in page.read_text(encoding="utf-8")
