"""RWC Popular: the AIST annotations, with the recordings (`rwc`) or rendered MIDI (`rwc-midi`)."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from sonoform.annotations import read_annotation
from sonoform.annotations.cells import read_text
from sonoform.datamodules import fluidsynth
from sonoform.datamodules.songs.corpus import Song, as_section, mono_blocks
from sonoform.downloads import download
from sonoform.errors import SonoformError, some_of
from sonoform.files import AUDIO_SUFFIXES, cache_dir, file_digest, files_under
from sonoform.results import Span
from sonoform.sections.labels import SEVEN

ANNOTATIONS = [
    "https://github.com/rwc-music/rwc-annotations/archive/c2ea54214503c280db901f1e2c110c44ceefd623.zip",
    "https://github.com/rwc-music/rwc-annotations-archive/archive/994499597853664890b517711f97df9f47c0358a.zip",
]
RECORDINGS = "https://zenodo.org/records/18656623/files/RWC-P.zip", "md5:960a11a2d7fb603ad0dae8428f53d4f0"
SECTIONS_ENDING = r"\.chorus\.txt"
SINGING_ENDING = r"\.voca_inst\.txt"
SINGERS = "mfg"  # the first letters of male, female and group
SUNG_SHARE = 0.25  # a bridge with less singing is an instrumental interlude


def rwc_home() -> Path:
    """Return the folder into which RWC is downloaded."""
    return cache_dir() / "rwc"


def download_rwc(recordings: bool = True) -> None:
    """Download the annotations and the MIDI, and if `recordings` the 4 GB of audio too."""
    for url in ANNOTATIONS:  # a commit's hash fixes the content; GitHub does not fix the archive's bytes
        download(url, None, rwc_home())
    if recordings:
        download(*RECORDINGS, rwc_home())
        (rwc_home() / "complete").touch()


def _by_number(files: list[Path], ending: str) -> dict[int, Path]:
    """The files named like RM-P001 or RWC_P001, followed by the pattern `ending`, by their song's number."""
    found = {}
    for path in files:
        if match := re.fullmatch(rf"(?:rm-|rwc[_-])p(\d{{3}}){ending}", path.name.lower()):
            found[int(match[1])] = path
    return found


def _metadata(files: list[Path]) -> dict[int, dict[str, str]]:
    """Each popular song's row of `metadata.csv`, by its number."""
    rows = {}
    for path in files:
        if path.name.lower() != "metadata.csv":
            continue
        lines = read_text(path).splitlines()
        for row in csv.DictReader(lines, delimiter=";"):
            if row.get("CollID") == "P":
                rows[int(row["PieceNo"])] = row
    return rows


def _recordings(files: list[Path], metadata: dict[int, dict[str, str]]) -> dict[int, Path]:
    """Audio by song number: named for it, or ripped from the CDs into a folder for each disc."""
    audio = [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]
    if named := _by_number(audio, r"\.\w+"):
        return named
    numbers = {(int(row["CDNo"]), int(row["TrackNo"])): number for number, row in metadata.items()}
    found = {}
    for path in audio:
        discs = re.findall(r"\d+", path.parent.name)
        tracks = re.findall(r"\d+", path.stem)
        if discs and tracks and (number := numbers.get((int(discs[-1]), int(tracks[0])))):
            found[number] = path
    return found


def _read_singing(path: Path) -> tuple[tuple[float, float], ...]:
    """The intervals of a VOCA_INST file in which someone sings. Each line is a time and who starts then."""
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    try:
        return tuple(
            (float(row[0]), float(after[0])) for row, after in pairwise(rows) if row[1][0] in SINGERS
        )
    except (ValueError, IndexError) as error:
        raise SonoformError(f"{path}: each line should hold a time and who sings or plays") from error


def _is_sung(span: Span, singing: Sequence[tuple[float, float]]) -> bool:
    seconds = sum(max(0, min(end, span.end) - max(start, span.start)) for start, end in singing)
    return seconds > SUNG_SHARE * (span.end - span.start)


def _refuse_missing(root: Path, names: list[str]) -> None:
    if names:
        raise SonoformError(f"{root}: missing {some_of(names)}")


def _blocks(file: Callable[[], Path]) -> Iterator[np.ndarray]:
    return mono_blocks(file())


def read_rwc(root: Path | None, labels: Sequence[str], font: Path | None = None) -> list[Song]:
    """Read every annotated song under a folder, however it is laid out.

    Args:
        root: By default the download folder. One that has only audio gets its annotations from there.
        labels: The label set into which the sections are put.
        font: A sound font in which to render the MIDI, in place of the recordings.

    Raises:
        SonoformError: If a song lacks its sound or one of its annotations.
    """
    source = "rwc-midi" if font else "rwc"
    root = root or rwc_home()
    own_files = list(files_under(root)) if root.is_dir() else []
    files = own_files
    if not _by_number(own_files, SECTIONS_ENDING) and rwc_home().is_dir():
        files = [*files_under(rwc_home()), *own_files]
    annotations = _by_number(files, SECTIONS_ENDING)
    if not annotations:
        or_else = "" if font else ", or `sonoform download rwc-midi` if you have the audio"
        raise SonoformError(
            f"{root}: no RWC annotations such as RM-P001.CHORUS.TXT; "
            f"try `sonoform download {source}`{or_else}"
        )

    vocals = _by_number(files, SINGING_ENDING)
    metadata = _metadata(files)
    sounds = _by_number(own_files, r"\.midi?") if font else _recordings(own_files, metadata)
    suffix = "mid" if font else "wav"
    _refuse_missing(root, [f"RWC_P{number:03}.{suffix}" for number in sorted(annotations.keys() - sounds)])
    _refuse_missing(root, [f"RM-P{number:03}.CHORUS.TXT" for number in sorted(sounds.keys() - annotations)])
    without_vocals = sorted(annotations.keys() - vocals)
    if tuple(labels) == SEVEN and without_vocals:
        raise SonoformError(
            f"{root}: missing RM-P{without_vocals[0]:03}.VOCA_INST.TXT, "
            "which tells a sung bridge from an instrumental one"
        )

    songs = []
    for number, annotation in sorted(annotations.items()):
        path = sounds[number]
        singing = _read_singing(vocals[number]) if number in vocals else ()
        spans = read_annotation(annotation)
        file: Callable[[], Path] = partial(Path, path)
        if font:
            file = partial(fluidsynth.render, path, font)
        song = Song(
            id=f"RWC_P{number:03}",
            source=source,
            artist=metadata.get(number, {}).get("Artist", ""),
            identity=f"RWC_P{number:03}",
            content=fluidsynth.rendering_digest(path, font) if font else file_digest(path),
            sound=partial(_blocks, file),
            sections=tuple(as_section(span, labels, sung=_is_sung(span, singing)) for span in spans),
            singing=singing,
            file=file,
        )
        songs.append(song)
    return songs
