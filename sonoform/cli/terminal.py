"""Results on screen. Everything goes through `Text`, so that no file name is read as markup."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sonoform.batch.cache import Result, spans_of
from sonoform.exports.timeline import INK, assign_lanes, clock, detail_rows, label_colours, printable, ticks
from sonoform.results import Caption, Span

if TYPE_CHECKING:
    from sonoform.captions.search import Match

WIDEST_TIMELINE = 120


def _timeline(spans: Sequence[Span], duration: float, width: int, coloured: bool) -> Text:
    colours, lanes = label_colours(span.label for span in spans), assign_lanes(spans)
    scale = width / max(duration, 0.001)
    lines = [Text() for _ in range(max(lanes) + 1)]
    for span, lane in zip(spans, lanes, strict=True):
        line = lines[lane]
        line.append(" " * (round(span.start * scale) - line.cell_len))
        cells = round(span.end * scale) - line.cell_len
        if cells > 0:
            text = f"▏{printable(span.label)}" if coloured else f"|{printable(span.label)}".ljust(cells, "-")
            line.append(set_cell_size(text, cells), f"{INK} on {colours[span.label]}")
    axis = ""
    for time, text in ticks(duration, width // 10).items():
        if round(time * scale) + len(text) <= width:
            axis = axis.ljust(round(time * scale)) + text
    return Text("\n").join([*lines, Text(axis, "dim")])


def _table(*columns: str) -> Table:
    table = Table(box=None, header_style="dim", pad_edge=False)
    for name in columns:
        table.add_column(name, justify="left" if name in ("label", "direction") else "right")
    return table


def show_result(console: Console, result: Result) -> None:
    """The file's name, any caption, a timeline and a table."""
    heading = Text.assemble((printable(result.path or ""), "bold"), (f"  {clock(result.duration)}", "dim"))
    console.print(heading, soft_wrap=True)
    if isinstance(result, Caption):
        console.print(Text(printable(result.caption)), soft_wrap=True)
    if spans := spans_of(result):
        width, coloured = (
            min(console.width, WIDEST_TIMELINE),
            bool(console.color_system) and not console.no_color,
        )
        console.print(_timeline(spans, result.duration, width, coloured))
        colours, rows = label_colours(span.label for span in spans), detail_rows(spans)
        table = _table("label", *rows[0])
        for span, row in zip(spans, rows, strict=True):
            label = Text.assemble(("■ " * coloured, colours[span.label]), printable(span.label))
            table.add_row(label, *map(Text, row.values()))
        console.print(table)
    console.print()


def show_matches(console: Console, matches: Sequence[Match]) -> None:
    """One line for each match, with the path last and whole, so that it can be copied."""
    console.print(Text(f"{'score':>5} {'start':>9} {'end':>9}  file", "dim"))
    lines = (
        f"{m.score:5.2f} {clock(m.start):>9} {clock(m.end):>9}  {printable(str(m.path))}" for m in matches
    )
    console.out("\n".join(lines), highlight=False)
