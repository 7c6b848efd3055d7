"""Which annotation in a folder belongs to which audio file."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sonoform.annotations.cells import fold
from sonoform.batch.finding import AUDIO_SUFFIXES, files_under
from sonoform.errors import SonoformError

SUFFIXES = (".lab", ".jams", ".csv", ".tsv", ".txt")  # where a song has several, the earliest wins

_INNER_SUFFIXES = {".chorus", ".labels", ".reaper", *AUDIO_SUFFIXES}  # as in song.mp3.reaper.csv
_SALAMI_STEM = re.compile(r"audio|textfile\d(_functions)?")


def find_annotated(folder: str | Path) -> list[tuple[Path, Path]]:
    """Pair audio files with the annotations of the same name. Audio with none is left out with a warning.

    Args:
        folder: Both are looked for anywhere under it.

    Returns:
        (audio, annotation) pairs, in order of path.

    Raises:
        SonoformError: If there is no pair, or one annotation fits two recordings equally.
    """
    if not Path(folder).is_dir():
        raise SonoformError(f"{folder}: no such folder")
    recordings = defaultdict(list)
    annotations = defaultdict(list)
    for path in files_under(Path(folder)):
        if path.suffix.lower() in AUDIO_SUFFIXES:
            recordings[_song_name(path)].append(path)
        elif path.suffix.lower() in SUFFIXES:
            annotations[_song_name(path)].append(path)

    owners: dict[Path, Path] = {}
    for name, namesakes in recordings.items():
        for audio in namesakes:
            annotation = _annotation_of(audio, namesakes, annotations[name])
            if annotation is None:
                logging.getLogger(__name__).warning("%s: left out, as no annotation has its name", audio)
            elif annotation in owners:
                raise SonoformError(
                    f"{annotation}: fits both {owners[annotation]} and {audio}; rename or remove one"
                )
            else:
                owners[annotation] = audio
    if not owners:
        raise SonoformError(
            f"{folder}: no audio with an annotation of the same name, such as song.mp3 and song.lab"
        )
    return sorted((audio, annotation) for annotation, audio in owners.items())


def _song_name(path: Path) -> str:
    """The name that a song's audio and its annotation share."""
    stem = fold(path.stem)
    if _SALAMI_STEM.fullmatch(stem):  # SALAMI names the folder instead
        folder = path.parent.parent if path.parent.name == "parsed" else path.parent
        return fold(folder.name)
    while (inner := Path(stem).suffix) in _INNER_SUFFIXES:
        stem = stem.removesuffix(inner)
    return stem


def _annotation_of(audio: Path, namesakes: list[Path], annotations: list[Path]) -> Path | None:
    """Two albums can each have an "01 Intro": an annotation belongs to the nearest of its namesakes."""
    own = [
        annotation
        for annotation in annotations
        if _nearness(audio, annotation) == max(_nearness(rival, annotation) for rival in namesakes)
    ]

    def preference(annotation: Path) -> tuple[bool, int, bool]:
        is_elsewhere = annotation.parent != audio.parent
        return (
            is_elsewhere,
            SUFFIXES.index(annotation.suffix.lower()),
            not annotation.stem.endswith("_functions"),
        )

    return min(own, key=preference, default=None)


def _nearness(audio: Path, annotation: Path) -> tuple[bool, int, int, bool]:
    here = [fold(part) for part in audio.parent.parts]
    there = [fold(part) for part in annotation.parent.parts]
    has_whole_name = fold(annotation.name).startswith(fold(audio.name))  # song.mp3.lab is not song.wav's
    return here == there, _shared(here[::-1], there[::-1]), _shared(here, there), has_whole_name


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the start that two sequences have in common."""
    count = 0
    while count < min(len(first), len(second)) and first[count] == second[count]:
        count += 1
    return count
