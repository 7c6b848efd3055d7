"""RWC Popular: the AIST annotations, with the recordings (`rwc`) or rendered MIDI (`rwc-midi`)."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from sonoform.annotations import read_annotation
from sonoform.batch.finding import AUDIO_SUFFIXES, files_under
from sonoform.datamodules.downloads import download
from sonoform.datamodules.songs import midi
from sonoform.datamodules.songs.corpus import Song, as_section, mono_blocks
from sonoform.errors import SonoformError
from sonoform.files import cache_dir, file_digest
from sonoform.sections.labels import SEVEN

ANNOTATIONS = [
    "https://github.com/rwc-music/rwc-annotations/archive/c2ea54214503c280db901f1e2c110c44ceefd623.zip",
    "https://github.com/rwc-music/rwc-annotations-archive/archive/994499597853664890b517711f97df9f47c0358a.zip",
]
RECORDINGS = "https://zenodo.org/records/18656623/files/RWC-P.zip", "md5:960a11a2d7fb603ad0dae8428f53d4f0"
SUNG_SHARE = 0.25  # a bridge with less singing is an instrumental interlude


def rwc_home() -> Path:
    return cache_dir() / "rwc"


def download_rwc(recordings: bool = True) -> None:
    for url in ANNOTATIONS:  # a commit's hash fixes the content; GitHub does not fix the archive's bytes
        download(url, None, rwc_home())
    if recordings:
        download(*RECORDINGS, rwc_home())
        (rwc_home() / "complete").touch()


def _numbered(files: list[Path], pattern: str) -> dict[int, Path]:
    matches = (
        (re.fullmatch(rf"(?:rm-|rwc[_-])p(\d{{3}}){pattern}", path.name.lower()), path) for path in files
    )
    return {int(match[1]): path for match, path in matches if match}


def _metadata(files: list[Path]) -> dict[int, dict[str, str]]:
    rows = {}
    for path in (path for path in files if path.name.lower() == "metadata.csv"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        for row in csv.DictReader(lines, delimiter=";"):
            if row.get("CollID") == "P":
                rows[int(row["PieceNo"])] = row
    return rows


def _recordings(files: list[Path], metadata: dict[int, dict[str, str]]) -> dict[int, Path]:
    """Audio by song number: named for it, or ripped from the CDs into a folder for each disc."""
    audio = [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]
    if named := _numbered(audio, r"\.\w+"):
        return named
    numbers = {(int(row["CDNo"]), int(row["TrackNo"])): number for number, row in metadata.items()}
    found = {}
    for path in audio:
        discs, tracks = re.findall(r"\d+", path.parent.name), re.findall(r"\d+", path.stem)
        if discs and tracks and (number := numbers.get((int(discs[-1]), int(tracks[0])))):
            found[number] = path
    return found


def _singing(path: Path | None) -> tuple[tuple[float, float], ...]:
    rows = [line.split() for line in path.read_text().splitlines() if line.strip()] if path else []
    pairs = pairwise(rows)
    return tuple((float(row[0]), float(after[0])) for row, after in pairs if row[1][0] in "mfg")


def _rendered_blocks(path: Path, font: Path) -> Iterator[np.ndarray]:
    return mono_blocks(midi.render(path, font))


def read_rwc(root: Path | None, labels: Sequence[str], font: Path | None = None) -> list[Song]:
    """Every annotated song under `root`, however it is laid out: the recordings, or with a `font`, the MIDI.

    A root that has only audio gets its annotations from the download folder.
    """
    source, root = "rwc-midi" if font else "rwc", root or rwc_home()
    own = list(files_under(root)) if root.is_dir() else []
    files = (
        own
        if _numbered(own, r"\.chorus\.txt") or not rwc_home().is_dir()
        else [*files_under(rwc_home()), *own]
    )
    annotations, vocals = _numbered(files, r"\.chorus\.txt"), _numbered(files, r"\.voca_inst\.txt")
    if not annotations:
        raise SonoformError(
            f"{root}: no RWC annotations such as RM-P001.CHORUS.TXT; try `sonoform download {source}`"
            + ("" if font else ", or `sonoform download rwc-midi` if you have the audio")
        )
    metadata = _metadata(files)
    sounds = _numbered(own, r"\.midi?") if font else _recordings(own, metadata)
    if missing := [
        f"RWC_P{n:03}.{'mid' if font else 'wav'}" for n in sorted(annotations.keys() - sounds.keys())
    ]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise SonoformError(f"{root}: missing {', '.join(missing[:5])}{more}")
    if missing := [f"RM-P{n:03}.CHORUS.TXT" for n in sorted(sounds.keys() - annotations.keys())]:
        raise SonoformError(f"{root}: missing {', '.join(missing[:5])}")

    if tuple(labels) == SEVEN and (
        missing := [f"RM-P{n:03}.VOCA_INST.TXT" for n in annotations if n not in vocals]
    ):
        raise SonoformError(
            f"{root}: missing {missing[0]}, which tells a sung bridge from an instrumental one"
        )

    songs = []
    for number, annotation in sorted(annotations.items()):
        path, singing, name = sounds[number], _singing(vocals.get(number)), f"RWC_P{number:03}"
        sections = []
        for span in read_annotation(annotation):
            sung = sum(max(0, min(end, span.end) - max(start, span.start)) for start, end in singing)
            sections.append(as_section(span, labels, sung=sung > SUNG_SHARE * (span.end - span.start)))
        content = midi.rendering_digest(path, font) if font else file_digest(path)
        sound = partial(_rendered_blocks, path, font) if font else partial(mono_blocks, path)
        artist = metadata.get(number, {}).get("Artist", "")
        songs.append(Song(name, source, artist, name, content, sound, tuple(sections), singing))
    return songs
