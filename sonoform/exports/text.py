"""Results as text that other programs open. Names and labels are escaped for each, so that they stay text."""

import csv
import html
import io
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path

from sonoform import __version__
from sonoform.batch.cache import Result, spans_of
from sonoform.errors import SonoformError
from sonoform.exports.timeline import clock, printable
from sonoform.results import Event, Section, SongForm, Span

CUE_TRACKS, CUE_FRAMES_PER_SECOND, CUE_TITLE_LENGTH = 99, 75, 80
FORMULA_SIGNS = ("=", "+", "-", "@")


def lab_text(spans: Iterable[Span]) -> str:
    """The text of a `.lab` file.

    Args:
        spans: What to write, with times in seconds.

    Returns:
        A line for each span: its start and end to the millisecond, and its label, separated by tabs.
    """
    return "".join(f"{span.start:.3f}\t{span.end:.3f}\t{printable(span.label)}\n" for span in spans)


def _as_plain_cell(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula. A negative number is left as it is."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(FORMULA_SIGNS) else text


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A table for spreadsheets, in which no cell is a formula.

    Args:
        header: The names of the columns.
        rows: The cells of each row: text, numbers, or None for an empty cell.

    Returns:
        Comma-separated values, with one line for the header and one for each row.
    """
    sheet = io.StringIO()
    writer = csv.writer(sheet, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(map(_as_plain_cell, row))
    return sheet.getvalue()


def _lab(result: Result) -> str:
    return lab_text(spans_of(result))


def _jams(result: Result) -> str:
    def annotation(namespace: str, values: Iterable[str], about: str) -> dict[str, object]:
        data = [
            {
                "time": s.start,
                "duration": round(s.end - s.start, 3),
                "value": value,
                "confidence": s.confidence,
            }
            for s, value in zip(spans_of(result), values, strict=True)
        ]
        metadata = {"annotation_tools": f"sonoform {__version__}", "data_source": "program"}
        whole = {"time": 0.0, "duration": result.duration, "sandbox": {"values": about}}
        return {"namespace": namespace, "annotation_metadata": metadata, "data": data, **whole}

    labels = [span.label for span in spans_of(result)]
    if isinstance(result, SongForm):
        groups = [section.group for section in result.sections]
        annotations = [
            annotation("segment_open", labels, "labels"),
            annotation("segment_open", groups, "groups"),
        ]
    else:
        annotations = [annotation("tag_open", labels, "sounds")]
    metadata = {"title": Path(result.path or "").stem, "duration": result.duration, "jams_version": "0.3.5"}
    sandbox = {} if isinstance(result, SongForm) else {"caption": result.caption}
    return (
        json.dumps({"file_metadata": metadata, "annotations": annotations, "sandbox": sandbox}, indent=2)
        + "\n"
    )


def _csv(result: Result) -> str:
    header = [field.name for field in fields(Section if isinstance(result, SongForm) else Event)]
    return csv_text(header, (asdict(span).values() for span in spans_of(result)))


def _reaper(result: Result) -> str:
    rows = (
        (f"R{number}", s.label, clock(s.start, 3), clock(s.end, 3), clock(s.end - s.start, 3))
        for number, s in enumerate(spans_of(result), 1)
    )
    return csv_text(["#", "Name", "Start", "End", "Length"], rows)


def _vtt(result: Result) -> str:
    cues = (
        f"\n{number}\n{clock(s.start, 3, hours=True)} --> {clock(s.end, 3, hours=True)}\n"
        f"{html.escape(printable(s.label), quote=False)}\n"
        for number, s in enumerate(spans_of(result), 1)
    )
    return "WEBVTT\n" + "".join(cues)


def cue_sheet(result: Result, folder: Path = Path()) -> str:
    """A sheet to be saved in `folder`, from where it points at the audio."""
    audio = Path(result.path or "").resolve()
    name = os.path.relpath(audio, folder.resolve()) if audio.drive == folder.resolve().drive else str(audio)
    tracks: Sequence[Span] = spans_of(result) or [Span(0, result.duration, "silence")]
    if '"' in name or printable(name) != name:
        raise SonoformError("a CUE sheet cannot name a file with a double quote or a control character")
    if len(tracks) > CUE_TRACKS:
        raise SonoformError(f"a CUE sheet holds {CUE_TRACKS} tracks, not {len(tracks)}; use --format vtt")

    def title(text: str) -> str:  # the format has no escapes
        return 'TITLE "{}"'.format(printable(text).replace('"', "'")[:CUE_TITLE_LENGTH])

    kind = {".mp3": "MP3", ".aif": "AIFF", ".aiff": "AIFF"}.get(audio.suffix.lower(), "WAVE")
    lines, frame = [title(audio.stem), f'FILE "{name}" {kind}'], -1
    for number, track in enumerate(tracks, 1):
        frame = max(round(track.start * CUE_FRAMES_PER_SECOND), frame + 1)
        seconds, frames = divmod(frame, CUE_FRAMES_PER_SECOND)
        lines += [f"  TRACK {number:02} AUDIO", f"    {title(track.label)}"]
        if number == 1 and frame:  # a file's first index must be at zero
            lines.append("    INDEX 00 00:00:00")
        lines.append(f"    INDEX 01 {seconds // 60:02}:{seconds % 60:02}:{frames:02}")
    return "\n".join(lines) + "\n"


RENDERERS: dict[str, Callable[[Result], str]] = {
    "lab": _lab,
    "audacity": _lab,
    "jams": _jams,
    "csv": _csv,
    "cue": cue_sheet,
    "vtt": _vtt,
    "reaper": _reaper,
}


def encoded(text: str) -> bytes:
    """UTF-8. The bytes of a file name that is not text become escapes, which JSON reads back."""
    return text.encode(errors="backslashreplace")
