"""McGill Billboard: sections of real chart recordings, which come as chroma and not as audio."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoform.annotations.cells import read_text
from sonoform.datamodules.songs.corpus import Song, as_section, credited_identity, lead_artist
from sonoform.errors import SonoformError, some_of
from sonoform.files import file_digest, files_under
from sonoform.results import Span

SECTIONS = "salami_chords.txt"
CHROMA = "bothchroma.csv"
CHROMA_COLUMNS = 24


class _Line(NamedTuple):
    time: float
    text: str


class _SectionStart(NamedTuple):
    """The start of a section."""

    time: float
    function: str
    letter: str | None


def read_chroma(path: Path) -> tuple[np.ndarray, float]:
    """Read a song's `bothchroma.csv` at `path`.

    Returns:
        Bass and treble chroma, (rows, 24), and the seconds between rows.
    """
    try:
        columns = range(1, 2 + CHROMA_COLUMNS)  # after the file's name: the time, then the chroma
        table = np.loadtxt(
            path, np.float32, delimiter=",", quotechar='"', usecols=columns, encoding="utf-8-sig", ndmin=2
        )
        times = table[:, 0]
        return table[:, 1:], float(times[-1] - times[0]) / (len(times) - 1)
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise SonoformError(
            f"{path}: not a table of a name, a time and {CHROMA_COLUMNS} chroma values ({error})"
        ) from error


def _read_lines(path: Path) -> tuple[dict[str, str], list[_Line]]:
    """An annotation's headings, such as its title, and its timed lines."""
    headings = {}
    lines = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if heading := re.match(r"#\s*(\w+):(.*)", line):
            headings[heading[1].lower()] = heading[2].strip()
        elif timed := re.match(r"\s*(\d+\.?\d*(?:[eE][-+]?\d+)?)\s+(.*\S)", line):
            lines.append(_Line(float(timed[1]), timed[2]))
        elif line.strip() and not line.startswith("#"):
            raise SonoformError(f"{path}:{number}: expected a time and then a section or chords")
    return headings, lines


def _section_starts(lines: Sequence[_Line]) -> Iterator[_SectionStart]:
    for line in lines[:-1]:  # the last line is the end
        # Before the first bar come a letter for the music and a word for its function. Both are optional.
        before_chords = line.text.partition("|")[0]
        words = [word.strip() for word in before_chords.split(",") if word.strip()]
        letter = None
        if words and re.fullmatch(r"[A-Z]'*", words[0]):
            letter = words.pop(0).rstrip("'")
        if letter or words:
            yield _SectionStart(line.time, words[0] if words else "other", letter)


def _singing(lines: Sequence[_Line]) -> Iterator[tuple[float, float]]:
    """The lines from each that has "(voice" to the next that has "voice)"."""
    is_singing = False
    for line, following in pairwise(lines):
        if re.search(r"\((voice|vocal)", line.text):
            is_singing = True
        if is_singing:
            yield line.time, following.time
        if re.search(r"(voice|vocals?)\)", line.text):
            is_singing = False


def _read_song(path: Path, chroma: Path, labels: Sequence[str]) -> Song:
    headings, lines = _read_lines(path)
    starts = list(_section_starts(lines))
    if not starts:
        raise SonoformError(f"{path}: no sections")
    ends = [start.time for start in starts[1:]] + [lines[-1].time]
    sections = tuple(
        as_section(Span(start.time, end, start.function), labels, start.letter)
        for start, end in zip(starts, ends, strict=True)
        if end > start.time
    )
    artist = lead_artist(headings.get("artist", path.parent.name))
    return Song(
        id=path.parent.name,
        source="billboard",
        artist=artist,
        identity=credited_identity(artist, headings.get("title", "")),
        content=file_digest(chroma),
        sound=chroma,
        sections=sections,
        singing=tuple(_singing(lines)),
    )


def read_billboard(root: Path | None, labels: Sequence[str]) -> list[Song]:
    """Read every song under a folder.

    Args:
        root: The folder. A song's two files may be in separate trees, as the official archives unpack.
        labels: The label set into which the sections are put.

    Raises:
        SonoformError: If there are no songs, or one lacks a file.
    """
    files = list(files_under(root)) if root and root.is_dir() else []
    annotations = {path.parent.name: path for path in files if path.name.lower() == SECTIONS}
    chromas = {path.parent.name: path for path in files if path.name.lower() == CHROMA}
    if not annotations:
        raise SonoformError(
            f"{root or 'billboard'}: the root must be a folder with songs such as 0003/{SECTIONS}"
        )
    missing = [f"{song}/{CHROMA}" for song in sorted(annotations.keys() - chromas)]
    missing += [f"{song}/{SECTIONS}" for song in sorted(chromas.keys() - annotations)]
    if missing:
        raise SonoformError(f"{root}: missing {some_of(missing)}")
    return [_read_song(path, chromas[song], labels) for song, path in sorted(annotations.items())]
