"""Sections as the named, coloured cues of other programs."""

import colorsys
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sonoform.errors import printable
from sonoform.exports.timeline import label_colours
from sonoform.results import Section, Span

HOT_CUES = 8  # the pads of a player, in rekordbox and in Traktor
NOT_MUSIC = ("silence", "non-music")
# Those of rekordbox's hot cues, round the hue circle. A pad's light cannot show the page's pale colours.
PAD_COLOURS = (
    *("#e62828", "#e0641b", "#c3af04", "#b4be04", "#a5e116", "#28e214", "#10b176", "#1fa392"),
    *("#00e0ff", "#50b4ff", "#305aff", "#6473ff", "#aa72ff", "#b432ff", "#de44cf", "#ff127b"),
)


class Cue(NamedTuple):
    """The start of a section.

    Attributes:
        time: In seconds.
        name: Such as "chorus 2".
        colour: As "#rrggbb".
        pad: The hot cue that it has, from 0, or -1 if it is only a memory cue.
    """

    time: float
    name: str
    colour: str
    pad: int


def numbered_names(spans: Sequence[Span]) -> list[str]:
    """The label of each of `spans`, with a number if it comes more than once: "chorus 1", "chorus 2"."""
    totals = Counter(span.label for span in spans)
    numbers = Counter[str]()
    names = []
    for span in spans:
        name = span.label
        while totals[span.label] > 1 and name in totals:  # a user's own label may be "chorus 2"
            numbers[span.label] += 1
            name = f"{span.label} {numbers[span.label]}"
        names.append(printable(name))
    return names


def section_cues(sections: Sequence[Section]) -> list[Cue]:
    """A cue for each of `sections`, in order. The hot cues run from left to right with the song."""
    colours = _pad_colours([section.label for section in sections])
    pads = {index: pad for pad, index in enumerate(_hot_sections(sections))}
    return [
        Cue(section.start, name, colours[section.label], pads.get(index, -1))
        for index, (section, name) in enumerate(zip(sections, numbered_names(sections), strict=True))
    ]


def _hot_sections(sections: Sequence[Section]) -> list[int]:
    """The sections that get a pad: the first of each label, then those at which the label changes."""
    seen = set()
    ranks = {}
    for index, section in enumerate(sections):
        if section.label in NOT_MUSIC:
            continue
        is_repeat = section.label in seen
        goes_on = index > 0 and sections[index - 1].label == section.label
        ranks[index] = (is_repeat, goes_on)
        seen.add(section.label)
    return sorted(sorted(ranks, key=ranks.__getitem__)[:HOT_CUES])


def _pad_colours(labels: Sequence[str]) -> dict[str, str]:
    """For each label, the free pad colour that is nearest to its colour on the page."""
    colours: dict[str, str] = {}
    on_page = label_colours(labels)
    for label in sorted(on_page, key=NOT_MUSIC.__contains__):  # labels without hot cues are assigned last
        free = [colour for colour in PAD_COLOURS if colour not in colours.values()] or PAD_COLOURS
        distances = {colour: _hue_distance(colour, on_page[label]) for colour in free}
        colours[label] = min(free, key=distances.__getitem__)
    return colours


def _hue_distance(first: str, second: str) -> float:
    turn = abs(_hue(first) - _hue(second))
    return min(turn, 1 - turn)


def _hue(colour: str) -> float:
    return colorsys.rgb_to_hsv(*bytes.fromhex(colour[1:]))[0]
