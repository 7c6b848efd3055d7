"""McGill Billboard: sections of real chart recordings, which come as chroma and not as audio."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from sonoform.batch.finding import files_under
from sonoform.datamodules.songs.corpus import Song, as_section
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest
from sonoform.results import Span

SECTIONS, CHROMA = "salami_chords.txt", "bothchroma.csv"


def read_chroma(path: Path) -> tuple[np.ndarray, float]:
    """Bass and treble chroma, (rows, 24), and the seconds between rows."""
    try:
        table = np.loadtxt(
            path,
            np.float32,
            delimiter=",",
            quotechar='"',
            usecols=range(1, 26),
            encoding="utf-8-sig",
            ndmin=2,
        )
        return table[:, 1:], float(table[-1, 0] - table[0, 0]) / (len(table) - 1)
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise SonoformError(
            f"{path}: not a table of a name, a time and 24 chroma values ({error})"
        ) from error


def _lead_artist(credit: str) -> str:
    """One spelling for an artist alone, with a band and with guests."""
    lead = re.split(r",| & | and | with | feat", credit.casefold())[0].strip().removeprefix("the ")
    return re.sub(r"\W", "", lead)


def _read_song(path: Path, chroma: Path, labels: Sequence[str]) -> Song:
    about, lines = {}, []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if heading := re.match(r"#\s*(\w+):(.*)", line):
            about[heading[1].lower()] = heading[2].strip()
        elif timed := re.match(r"\s*(\d+\.?\d*(?:[eE][-+]?\d+)?)\s+(.*\S)", line):
            lines.append((float(timed[1]), timed[2]))
        elif line.strip() and not line.startswith("#"):
            raise SonoformError(f"{path}:{number}: expected a time and then a section or chords")

    openings, singing, voice = [], [], False
    for (start, text), (end, _) in pairwise(lines):
        # Before the first bar come a letter for the music and a word for its function. Both are optional.
        words = [word.strip() for word in text.partition("|")[0].split(",") if word.strip()]
        letter = words.pop(0).rstrip("'") if words and re.fullmatch(r"[A-Z]'*", words[0]) else None
        if letter or words:
            openings.append((start, words[0] if words else "other", letter))
        voice = voice or bool(re.search(r"\((voice|vocal)", text))
        if voice:
            singing.append((start, end))
        voice = voice and not re.search(r"(voice|vocals?)\)", text)
    if not openings:
        raise SonoformError(f"{path}: no sections")
    ends = [start for start, _, _ in openings[1:]] + [lines[-1][0]]
    sections = tuple(
        as_section(Span(start, end, function), labels, letter)
        for (start, function, letter), end in zip(openings, ends, strict=True)
        if end > start
    )
    artist = _lead_artist(about.get("artist", path.parent.name))
    identity = digest(artist, about.get("title", "").casefold())[:12]
    return Song(
        path.parent.name, "billboard", artist, identity, file_digest(chroma), chroma, sections, tuple(singing)
    )


def read_billboard(root: Path | None, labels: Sequence[str]) -> list[Song]:
    """Every song under `root`. Its two files may be in separate trees, as the official archives unpack."""
    files = list(files_under(root)) if root and root.is_dir() else []
    found = {
        name: {path.parent.name: path for path in files if path.name.lower() == name}
        for name in (SECTIONS, CHROMA)
    }
    if not found[SECTIONS]:
        raise SonoformError(
            f"{root or 'billboard'}: the root must be a folder with songs such as 0003/{SECTIONS}"
        )
    for name, other in ((CHROMA, SECTIONS), (SECTIONS, CHROMA)):
        if missing := sorted(found[other].keys() - found[name].keys()):
            raise SonoformError(f"{root}: missing {', '.join(f'{song}/{name}' for song in missing[:5])}")
    return [_read_song(path, found[CHROMA][song], labels) for song, path in sorted(found[SECTIONS].items())]
