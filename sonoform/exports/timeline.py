"""What the terminal, the picture and the page agree on: colours, lanes and how a time is written."""

import re
import zlib
from collections.abc import Iterable, Sequence

from sonoform.results import Event, Section, Span

INK = "#14171c"  # readable on every colour below
_GREY = "#c3c8d0"
_PALETTE = (
    *("#6fb1ec", "#f58b6c", "#7dcfa0", "#c5a3ee", "#f2cb5b", "#6fd0d4"),
    *("#f29cc3", "#b9cf6b", "#d3a984", "#9fa8f0", "#ffb057", "#a9d8f5"),
)
_TICK_STEPS = (0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_USUAL = {
    "verse": 0,
    "chorus": 1,
    "intro": 2,
    "bridge": 3,
    "inst": 4,
    "outro": 5,
    "ending": 5,
    "pre-chorus": 6,
}


def label_colours(labels: Iterable[str]) -> dict[str, str]:
    """A colour for each label: the same in every song where it can be, and distinct while colours last."""
    colours: dict[str, str] = {}
    for label in sorted(set(labels), key=lambda label: (label not in _USUAL, label)):
        first = _USUAL.get(label, zlib.crc32(label.encode(errors="replace")) % len(_PALETTE))
        choices = _PALETTE[first:] + _PALETTE[:first]
        free = next((colour for colour in choices if colour not in colours.values()), choices[0])
        colours[label] = _GREY if label in ("silence", "nothing", "unknown") else free
    return colours


def assign_lanes(spans: Sequence[Span]) -> list[int]:
    """For spans in order of start, the top lane in which each overlaps no other."""
    lane_ends: dict[int, float] = {}
    lanes = []
    for span in spans:
        lane = next((lane for lane, end in lane_ends.items() if end <= span.start + 1e-3), len(lane_ends))
        lane_ends[lane] = span.end
        lanes.append(lane)
    return lanes


def clock(seconds: float, decimals: int = 1, *, hours: bool = False) -> str:
    """1:23.4, or 1:01:23.4 past an hour. `hours` always writes 00:01:23.4."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    h, m, s = whole // 3600, whole // 60 % 60, whole % 60
    text = f"{h:02}:{m:02}:{s:02}" if hours else f"{h}:{m:02}:{s:02}" if h else f"{m}:{s:02}"
    return f"{text}.{fraction:0{decimals}}" if decimals else text


def ticks(duration: float, most: int) -> dict[float, str]:
    """At `most` about so many round times for an axis, each with its text."""
    step = next((step for step in _TICK_STEPS if duration / step <= most), _TICK_STEPS[-1])
    decimals = (step < 1) + (step < 0.1)
    return {i * step: clock(i * step, decimals) for i in range(int(duration / step) + 1)}


def _details(span: Section | Event) -> dict[str, str]:
    times = {"start": clock(span.start), "end": clock(span.end), "length": f"{span.end - span.start:.1f} s"}
    confidence = {"confidence": f"{span.confidence:.0%}"}
    if isinstance(span, Section):
        return {"group": span.group, **times, **confidence}
    angle = None if span.direction is None else round(span.direction)
    direction = (
        f"{abs(angle)}° {'left' if angle < 0 else 'right'}" if angle else "" if angle is None else "centre"
    )
    return {**times, **confidence, "direction": direction}


def detail_rows(spans: Sequence[Section | Event]) -> list[dict[str, str]]:
    """A table's cells beside each label, without the columns that would be empty."""
    rows = [_details(span) for span in spans]
    columns = [name for name in rows[0] if any(row[name] for row in rows)] if rows else []
    return [{name: row[name] for name in columns} for row in rows]


def printable(text: str) -> str:
    """One line that cannot steer a terminal or break a table."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", "\ufffd", text)
