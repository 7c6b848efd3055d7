"""Timed sound events, from DCASE tables, Audacity labels or Raven selection tables."""

import math
import re
from pathlib import Path

from sonoform.annotations.cells import Line, read_text
from sonoform.annotations.headers import words_in
from sonoform.annotations.layouts import Layout, read_layout
from sonoform.annotations.tables import Row, read_row, read_time
from sonoform.errors import SonoformError
from sonoform.results import Span

ROUNDING = 0.05  # seconds by which an event may start before zero

_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,3}|[\w.-]+")  # or a clip's id


def read_events(path: str | Path) -> dict[str | None, list[Span]]:
    """Read sound events, which may overlap.

    Args:
        path: A text file. Its layout is recognised from its content.

    Returns:
        Each recording's events in order of onset, in seconds from the start of that recording, with labels
        as written. The key is the file name as the table gives it, or None if it has no such column. A
        recording that is listed with no events has an empty list.

    Raises:
        SonoformError: With the file and the line, if it cannot be read in exactly one way.
    """
    path = Path(path)
    layout = read_layout(path, read_text(path))
    file_column = layout.columns.indices.get("file")
    selection_column = layout.header.index("Selection") if "Selection" in layout.header else None
    selections: dict[tuple[str | None, str], Span] = {}
    events: dict[str | None, set[Span]] = {None: set()} if file_column is None else {}
    for line in layout.body:
        place = f"{path}:{line.number}"
        name = None if file_column is None else line.cell(file_column)
        if name == "":
            raise SonoformError(f"{place}: the row names no file")
        found = events.setdefault(name, set())  # a set, as Raven repeats a selection for each view
        is_name_alone = not any(line.cell(i) for i in layout.columns.indices.values() if i != file_column)
        if is_name_alone and _FILE_NAME.fullmatch(name or ""):  # and not a row with another separator
            continue
        event = _in_own_file(place, _event(read_row(place, line, layout.columns)), line, layout)
        selection = line.cell(selection_column)
        if selection and selections.setdefault((name, selection), event) != event:
            raise SonoformError(f"{place}: selection {selection} differs from its row for another view")
        found.add(event)
    return {
        name: sorted(found, key=lambda event: (event.start, event.end, event.label))
        for name, found in events.items()
    }


def _event(row: Row) -> Span:
    if row.end is None or row.end == row.start:
        raise SonoformError(f"{row.place}: the event at {row.start:g} s has no end; give it a length")
    if row.end < row.start:
        raise SonoformError(f"{row.place}: starts at {row.start:g} s but ends earlier, at {row.end:g} s")
    if not (row.start >= -ROUNDING and 0 < row.end < math.inf):
        raise SonoformError(f"{row.place}: {row.start:g} to {row.end:g} s is not a time in a recording")
    if not row.label:
        raise SonoformError(f"{row.place}: the event has no label")
    return Span(max(row.start, 0.0), row.end, row.label)


def _column(layout: Layout, *words: str) -> int | None:
    """The column whose name starts with `words`."""
    for index, name in enumerate(layout.header):
        if tuple(words_in(name)[: len(words)]) == words:
            return index
    return None


def _in_own_file(place: str, event: Span, line: Line, layout: Layout) -> Span:
    """Raven's times run on through a sequence of files. `File Offset` is the time within one."""
    file_column = layout.columns.indices.get("file")
    if file_column is None or not layout.header or words_in(layout.header[file_column])[0] != "begin":
        return event
    last_file = line.cell(_column(layout, "end", "file"))
    if last_file and not line.cell(file_column).endswith(last_file):
        raise SonoformError(f"{place}: the selection runs on into {last_file!r}; split it")
    offset_column = _column(layout, "file", "offset")
    if offset_column is None:
        if line.cell(file_column) != layout.body[0].cell(file_column):
            raise SonoformError(
                f"{place}: a second file starts here; add Raven's File Offset (s) measurement"
            )
        return event
    start = read_time(place, "file offset", line.cell(offset_column))
    return _event(Row(place, start, round(start + event.end - event.start, 9), event.label))
