"""Writes a benchmark's table and plot into the manual's page of figures."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.scores import Score, table

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_END = "<!-- end -->"
_OURS, _THEIRS = "#4f46e5", "#a1a1aa"


def publish(name: str, scores: Sequence[Score], page: Path = PAGE) -> None:
    """Replace what stands between `<!-- NAME -->` and the next `<!-- end -->`."""
    before, start, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->")
    _, end, after = rest.partition(_END)
    if not end:
        raise ValueError(f"{page.name} has no <!-- {name} --> followed by {_END}.")
    parts = [table(scores)]
    if compared := [score for score in scores if score.peers]:
        image = f"images/{name}.svg"
        _plot(compared, page.parent / image)
        parts.append(f"![The same figures as bars, Afterwit beside its peers]({image})")
    page.write_text("\n\n".join([before + start, *parts, end + after]), encoding="utf-8")


def _plot(scores: Sequence[Score], file: Path) -> None:
    heights = [len(score.peers) + 2 for score in scores]
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "afterwit", "font.size": 9}):
        figure = Figure(figsize=(7, 0.26 * sum(heights) + 0.1), layout="constrained")
        panels = figure.subplots(len(scores), squeeze=False, height_ratios=heights)[:, 0]
        for panel, score in zip(panels, scores, strict=True):
            values = [score.value, *score.peers.values()]
            colours = [_OURS] + [_THEIRS] * len(score.peers)
            bars = panel.barh(["Afterwit", *score.peers], np.nan_to_num(values), color=colours)
            panel.bar_label(bars, [score.spell(value) for value in values], padding=4)
            panel.set_title(score.name, loc="left", fontsize=9, fontweight="bold")
            panel.invert_yaxis()
            panel.margins(x=0.1)
            panel.xaxis.set_visible(False)
            panel.tick_params(left=False)
            panel.spines[["top", "right", "bottom"]].set_visible(False)
        file.parent.mkdir(exist_ok=True)
        figure.savefig(file, metadata={"Date": None, "Creator": None})
