"""Beats with their places in the bar, and the text files that hold them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoform.annotations.cells import filled_lines, parse_time, read_text
from sonoform.errors import SonoformError

UNKNOWN = 0  # the position of a beat whose bar is not annotated
POSITIONS = range(100)


class Beats(NamedTuple):
    """The annotated beats of a piece."""

    times: np.ndarray  # (beats,) seconds, rising
    positions: np.ndarray  # (beats,) 1 for a downbeat, 2 for the next beat, ..., or UNKNOWN

    @property
    def downbeats(self) -> np.ndarray:
        """(bars,) seconds."""
        return self.times[self.positions == 1]

    @property
    def bpm(self) -> float:
        """The median tempo, in beats a minute."""
        return float(60 / np.median(np.diff(self.times)))

    def between(self, start: float, end: float) -> "Beats":
        """Return the beats from `start` to `end` seconds, timed from `start`."""
        inside = (self.times >= start) & (self.times < end)
        return Beats(self.times[inside] - start, self.positions[inside])


NO_BEATS = Beats(np.zeros(0), np.zeros(0, int))


def read_beats(path: Path) -> Beats:
    """Read a `.beats` file, or one of RWC's beat tables.

    Args:
        path: A row is a time in seconds and, if it is known, a position in the bar. Spaces, commas or
            semicolons separate them. A header and `#` comments are passed over.

    Raises:
        SonoformError: A row is not a beat, the times do not rise, or there are fewer than two.
    """
    times: list[float] = []
    positions = []
    for number, line in filled_lines(path, read_text(path)):
        row = line.partition("#")[0].strip()
        # A comma separates only where nothing else does. Elsewhere it is a decimal comma.
        cells = re.findall(r'[^\s;"]+' if re.search(r"[^,][\s;]", row) else r'[^\s,"]+', row)
        is_header = not times and not re.match(r'"?[-+.\d]', row)
        if not cells or is_header:
            continue
        time = parse_time(cells[0])
        position = parse_time(cells[1]) if len(cells) > 1 else UNKNOWN
        if time is None or position not in POSITIONS:
            raise SonoformError(f"{path}:{number}: not a time and a position in the bar")
        times.append(time)
        positions.append(int(position or UNKNOWN))
    if len(times) < 2 or not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        raise SonoformError(f"{path}: needs at least two beats, in rising order of time")
    return Beats(np.array(times), np.array(positions))
