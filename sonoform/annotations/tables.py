"""The rows of a table of times and labels, in seconds. What they must obey is for the caller to say."""

import re
from dataclasses import dataclass

from sonoform.annotations.cells import Line, parse_time
from sonoform.annotations.headers import Columns
from sonoform.errors import SonoformError

LENGTH_TOLERANCE = 1.0  # seconds by which a row's end and duration may disagree, as each may be rounded

_THOUSANDS = re.compile(r"\d{1,3},\d{3}")


@dataclass(frozen=True)
class Row:
    """A label and its times in seconds. `end` is None if none is given, and `place` is for errors."""

    place: str
    start: float
    end: float | None
    label: str


def read_time(place: str, role: str, cell: str, unit: str = "seconds") -> float:
    """Read one time.

    Args:
        place: The file and line, for errors.
        role: What the time is, for errors.
        cell: Its text.
        unit: "seconds", "milliseconds" or "minutes". A clock time such as 1:23 needs none.

    Returns:
        Seconds.

    Raises:
        SonoformError: If it is not a time, or can be read in two ways.
    """
    time = parse_time(cell)
    if time is None:
        raise SonoformError(f"{place}: the {role} should be a time, not {cell[:40]!r}")
    if unit == "seconds" or ":" in cell or time == 0:
        return time
    if unit == "minutes":  # 1.30 is typed for 90 s as often as for 78 s
        raise SonoformError(f"{place}: the {role} {cell!r} is in minutes; write seconds, or minutes:seconds")
    if _THOUSANDS.fullmatch(cell):
        raise SonoformError(f"{place}: the comma in {cell!r} may mark thousands or decimals; remove it")
    return time / 1000


def read_row(place: str, line: Line, columns: Columns) -> Row:
    """Read one row.

    Args:
        place: The file and line, for errors.
        line: Its cells.
        columns: Which of them hold what. A time with no unit has that of the others.

    Raises:
        SonoformError: If a time cannot be read, or the end and the duration disagree.
    """
    shared_unit = next(iter(columns.units.values()), "seconds")
    times = {}
    for role in ("start", "end", "duration"):
        cell = line.cell(columns.indices.get(role))
        if cell or role == "start":
            times[role] = read_time(place, role, cell, columns.units.get(role, shared_unit))
    end = times.get("end")
    if "duration" in times:
        by_duration = times["start"] + times["duration"]
        if end is None:
            end = by_duration
        elif abs(end - by_duration) > LENGTH_TOLERANCE:
            raise SonoformError(f"{place}: ends at {end:g} s, but by its duration at {by_duration:g} s")
    label = line.cell(columns.indices["label"]).replace("\n", " ")
    return Row(place, times["start"], end, label)
