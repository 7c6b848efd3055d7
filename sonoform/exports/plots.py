"""Timelines as pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sonoform.exports.timeline import INK, assign_lanes, label_colours, ticks
from sonoform.results import Span

_WIDTH = 12.0  # inches
_LETTERS_ACROSS = 150
_WIDE_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "IPAGothic", "Arial Unicode MS")


def draw_timeline(rows: Mapping[str, Sequence[Span]], duration: float, title: str) -> Figure:
    """One named strip for each row, on a shared time axis. Spans that overlap share their strip's height."""
    colours = label_colours(span.label for spans in rows.values() for span in spans)
    installed = set(font_manager.get_font_names())
    family = ["DejaVu Sans", *(font for font in _WIDE_FONTS if font in installed)]
    plain: dict[str, Any] = {"family": family, "parse_math": False}  # a "$" in a name is not a formula
    duration = max(duration, 0.01)
    legend_rows = -(-len(colours) // 8)
    figure = Figure(
        figsize=(_WIDTH, 0.9 + 0.65 * len(rows) + 0.25 * legend_rows), dpi=130, layout="constrained"
    )
    axes = figure.subplots()
    for row, spans in enumerate(rows.values()):
        lanes = assign_lanes(spans)
        height = 0.84 / (max(lanes, default=0) + 1)
        tops = [row - 0.42 + lane * height for lane in lanes]
        starts, lengths = [span.start for span in spans], [span.end - span.start for span in spans]
        fills, edge = [colours[span.label] for span in spans], 1.0 if len(spans) < 100 else 0.0
        axes.barh(tops, lengths, height, starts, align="edge", color=fills, edgecolor="white", linewidth=edge)
        for span, top, length in zip(spans, tops, lengths, strict=True):
            if len(span.label) <= length / duration * _LETTERS_ACROSS:
                middle = (span.start + length / 2, top + height / 2)
                axes.text(*middle, span.label, ha="center", va="center", size=8, color=INK, **plain)
    marks = ticks(duration, 14)
    axes.set_xticks(list(marks), list(marks.values()))
    axes.set(xlim=(0, duration), ylim=(len(rows) - 0.5, -0.5))
    axes.set_yticks(range(len(rows)), list(rows), **plain)
    axes.tick_params(left=False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.set_title(title, loc="left", **plain)
    if colours:
        patches = [Patch(color=colour) for colour in colours.values()]
        legend = figure.legend(
            patches, colours, loc="outside lower center", ncols=8, frameon=False, fontsize=8
        )
        for text in legend.get_texts():
            text.set(**plain)
    return figure
