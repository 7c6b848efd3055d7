"""Section annotations as people save them: .lab, Audacity labels, CSV, JAMS, AIST, Harmonix and SALAMI."""

import csv
import json
import logging
import math
import re
import statistics
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from sonoform.batch.finding import AUDIO_SUFFIXES, files_under
from sonoform.errors import SonoformError
from sonoform.results import Span

SUFFIXES = (".lab", ".jams", ".csv", ".tsv", ".txt")  # where a song has several, the earliest wins
OVERLAP_TOLERANCE, OVERRUN_TOLERANCE = 0.5, 10.0  # seconds that are trimmed rather than refused

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?s?", re.IGNORECASE)
_BROKEN_TIME = re.compile(r"|[^#]*\d.*|#[A-Z/0]+[!?]|(?i:nan|inf|#?n/?a|null|none)")
_AIST_ROW = re.compile(r'\d+\t\d+\t"')
_COLUMN_NAMES = {  # the likeliest name first
    "start": ("start", "onset", "begin", "from", "time", "timestamp", "position"),
    "end": ("end", "offset", "stop", "to"),
    "duration": ("duration", "length"),
    "label": ("label", "function", "section", "name", "value", "segment", "part", "text", "title"),
}

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class _Row:
    place: str  # file and line, for errors
    start: float
    end: float | None  # None where a section lasts until the next one
    label: str


def _seconds(cell: str) -> float | None:
    """83.5, 83,5, 1:23.5 and 0:01:23.5 are the same time. None if the cell is not one."""
    if not (match := _TIME.fullmatch(unicodedata.normalize("NFKC", cell))):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _columns(cells: list[str]) -> dict[str, int]:
    """Which column holds what, if `cells` is a header."""
    names = [re.sub(r"(?<=[a-z])time.*|[^a-z].*", "", cell.lower().lstrip("# ")) for cell in cells]
    columns = {}
    for role, known in _COLUMN_NAMES.items():
        if name := next((name for name in known if name in names), None):
            columns[role] = names.index(name)
    return columns if {"start", "label"} <= columns.keys() else {}


def _leading_times(cells: list[str]) -> int:
    return next((i for i, cell in enumerate([*cells[:2], ""]) if _seconds(cell) is None))


def _cells(text: str) -> tuple[list[Line], str]:
    """The numbered lines that hold something, split by the separator that makes most sense of them."""
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip('\t;,|" \xa0\x1a')]
    tables = {separator: [_split(line, separator) for _, line in lines] for separator in "\t;| ,"}

    def sense(separator: str) -> tuple[int, int]:
        table = tables[separator]
        if leading := sum(map(_leading_times, table)):
            return leading, 0
        return 0, sum(_seconds(cell) is not None for cells in table for cell in cells)  # the label is first

    separator = max(tables, key=sense)
    used = {i for cells in tables[separator] for i, cell in enumerate(cells) if cell}
    filled = [[cell for i, cell in enumerate(cells) if i in used] or [""] for cells in tables[separator]]
    return [(n, cells) for (n, _), cells in zip(lines, filled, strict=True)], separator


def _is_remark(cells: list[str]) -> bool:
    """A comment, or the line on which Audacity gives a label's frequency range."""
    return cells[0] == "\\" or (cells[0].startswith("#") and not _BROKEN_TIME.fullmatch(cells[0]))


def _is_title(cells: list[str], data: list[str]) -> bool:
    """A line above the data. A first row with a mistyped time is not one."""
    mistyped = len(cells) == len(data) and _BROKEN_TIME.fullmatch(cells[0])
    return not mistyped and all(_seconds(cell) is None for cell in cells[:2])


def _table_rows(path: Path, text: str) -> list[_Row]:
    table, separator = _cells(text)
    header = next((i for i, (_, row) in enumerate(table) if not _leading_times(row) and _columns(row)), -1)
    names = table[header][1] if header >= 0 else []
    body = [(n, cells) for n, cells in table[header + 1 :] if cells != names and not _is_remark(cells)]
    columns = _columns(names)
    if not columns:
        while body and _is_title(body[0][1], body[-1][1]):
            body.pop(0)
        has_ends = 2 * sum(_leading_times(cells) == 2 for _, cells in body) > len(body)
        columns = {"start": 0, "end": 1, "label": 2} if has_ends else {"start": 0, "label": 1}
    label_runs_on = separator == " " and columns["label"] == max(columns.values()) >= len(names) - 1

    def parse(number: int, cells: list[str]) -> _Row:
        place, times = f"{path}:{number}", {}
        found = {role: "".join(cells[i : i + 1]) for role, i in columns.items()}
        label = " ".join(cells[columns["label"] :]) if label_runs_on else found["label"]
        for role in ("start", "end", "duration"):
            if role == "start" or (found.get(role) and "end" not in times):
                if (time := _seconds(found[role])) is None:
                    raise SonoformError(f"{place}: the {role} should be a time, not {found[role][:40]!r}")
                times[role] = time
        end = times["start"] + times["duration"] if "duration" in times else times.get("end")
        return _Row(place, times["start"], end, label)

    rows = [parse(*line) for line in body]
    in_milliseconds = names and re.search(r"(?<![a-z])(ms|millis)", names[columns["start"]].lower())
    ticks = 1000 if in_milliseconds else 100 if _is_aist(path, text, rows) else 1
    return [replace(row, start=row.start / ticks, end=row.end and row.end / ticks) for row in rows]


def _is_aist(path: Path, text: str, rows: list[_Row]) -> bool:
    """AIST counts hundredths of a second. A renamed file still has its quotes and its large whole numbers."""
    lengths = [row.end - row.start for row in rows if row.end is not None]
    if not lengths or not all(length.is_integer() for length in lengths):
        return False
    if path.name.lower().endswith(".chorus.txt"):
        return True
    return len(_AIST_ROW.findall(text)) == len(rows) and statistics.median(lengths) > 300


def _jams_rows(path: Path, text: str) -> list[_Row]:
    try:
        found = [a for a in json.loads(text)["annotations"] if a["namespace"].startswith("segment_")]
        if not found:
            raise SonoformError(f"{path}: no annotation in a segment namespace, such as segment_open")
        best = min(found, key=lambda annotation: annotation["namespace"] != "segment_salami_function")
        rows = []
        for number, item in enumerate(best["data"], 1):
            start, place = float(item["time"]), f"{path}: segment {number}"
            rows.append(_Row(place, start, start + float(item["duration"]), str(item["value"] or "").strip()))
    except json.JSONDecodeError as error:
        raise SonoformError(f"{path}:{error.lineno}: not valid JSON ({error.msg})") from error
    except SonoformError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise SonoformError(f"{path}: not laid out as JAMS ({type(error).__name__}: {error})") from error
    return rows


def _spans(rows: list[_Row], duration: float | None) -> list[Span]:
    if all(row.start == row.end for row in rows):  # markers, such as Audacity's point labels
        rows = [replace(row, end=None) for row in rows]
    closed = []
    for row, following in zip(rows, [*rows[1:], None], strict=False):
        end = row.end
        if end is None and following is None:
            if row.label.lower() in ("end", ""):
                continue
            if duration is None:
                raise SonoformError(f"{row.place}: the last section has no end; add a row labelled 'end'")
        if end is None:
            end = following.start if following else max(duration or 0, row.start)
        if not (row.start >= -OVERLAP_TOLERANCE and math.isfinite(end)):
            raise SonoformError(f"{row.place}: {row.start:g} to {end:g} s is not a time in a recording")
        if end < row.start:
            raise SonoformError(f"{row.place}: starts at {row.start:g} s but ends earlier, at {end:g} s")
        if duration is not None and end > duration + OVERRUN_TOLERANCE:
            raise SonoformError(
                f"{row.place}: ends at {end:g} s but the audio lasts {duration:.1f} s; are these seconds?"
            )
        start, end = max(row.start, 0.0), min(end, math.inf if duration is None else duration)
        if end > start:
            if not row.label:
                raise SonoformError(f"{row.place}: the section has no label")
            closed.append((Span(start, end, row.label), row.place))

    spans: list[Span] = []
    for span, place in sorted(dict(closed).items(), key=lambda item: (item[0].start, item[0].end)):
        if spans and span.start < spans[-1].end:
            last = spans.pop()
            if last.end - span.start > OVERLAP_TOLERANCE:
                raise SonoformError(
                    f"{place}: starts at {span.start:g} s, but {last.label!r} lasts to {last.end:g} s"
                )
            spans += [replace(last, end=span.start)] if span.start > last.start else []
        spans.append(span)
    return spans


def read_annotation(path: str | Path, duration: float | None = None) -> list[Span]:
    """A file's sections in order, in seconds, with labels as written. They may leave gaps but never overlap.

    The audio's `duration` closes a last section that has no end, and catches times in the wrong unit.
    """
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        rows = _jams_rows(path, text) if text.lstrip().startswith("{") else _table_rows(path, text)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SonoformError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from error
    except (OSError, csv.Error) as error:
        raise SonoformError(f"{path}: {getattr(error, 'strerror', error)}") from error
    if not (spans := _spans(rows, duration)):
        raise SonoformError(f"{path}: no sections; each line should hold a start, an end and a label")
    return spans


def _song_name(path: Path) -> str:
    """The name that a song's audio and its annotation share."""
    stem = path.stem.casefold()
    if stem == "audio" or re.fullmatch(r"textfile\d(_functions)?", stem):  # SALAMI names the folder instead
        return (path.parent.parent if path.parent.name == "parsed" else path.parent).name.casefold()
    inner = Path(stem).suffix
    return stem.removesuffix(inner) if inner in {".chorus", ".labels", *AUDIO_SUFFIXES} else stem


def _in_common(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def find_annotated(folder: str | Path) -> list[tuple[Path, Path]]:
    """Each audio file under `folder` with the annotation of the same name, in whichever subfolder."""
    if not Path(folder).is_dir():
        raise SonoformError(f"{folder}: no such folder")
    songs, notes = defaultdict(list), defaultdict(list)
    for path in files_under(Path(folder)):
        if path.suffix.lower() in AUDIO_SUFFIXES:
            songs[_song_name(path)].append(path)
        elif path.suffix.lower() in SUFFIXES:
            notes[_song_name(path)].append(path)

    def nearness(audio: Path, note: Path) -> tuple[bool, int, int]:
        here, there = audio.parent.parts, note.parent.parts
        return here == there, _in_common(here[::-1], there[::-1]), _in_common(here, there)

    pairs = []
    for name, namesakes in songs.items():
        for audio in namesakes:
            # Two albums can each have an "01 Intro": an annotation belongs to the nearest.
            own = [n for n in notes[name] if nearness(audio, n) == max(nearness(a, n) for a in namesakes)]
            if not own:
                logging.getLogger(__name__).warning("%s: left out, as no annotation has its name", audio)
                continue
            own.sort(key=lambda n: (SUFFIXES.index(n.suffix.lower()), not n.stem.endswith("_functions")))
            pairs.append((audio, max(own, key=lambda note: nearness(audio, note)[0])))
    if not pairs:
        raise SonoformError(
            f"{folder}: no audio with an annotation of the same name, such as song.mp3 and song.lab"
        )
    first_use: dict[Path, Path] = {}
    for audio, note in pairs:
        if first_use.setdefault(note, audio) != audio:
            raise SonoformError(f"{note}: fits both {first_use[note]} and {audio}; rename or remove one")
    return sorted(pairs)
