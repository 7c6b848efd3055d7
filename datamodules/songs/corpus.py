"""An annotated song of any data set, and the ten folds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoform.audio import stream_audio, to_mono
from sonoform.errors import SonoformError
from sonoform.results import Section, Span
from sonoform.sections.labels import plain, relabel
from sonoform.sections.spectra import RATE

FOLDS = 10


@dataclass(frozen=True)
class Song:
    id: str
    source: str
    artist: str
    identity: (
        str  # the same for every copy or rendering of a song; a model lists those that it was trained on
    )
    content: str  # a digest of all that the features are made from
    sound: Callable[[], Iterable[np.ndarray]] | Path  # mono blocks at RATE, or a Billboard chroma file
    sections: tuple[Section, ...]
    singing: tuple[tuple[float, float], ...] = ()  # where someone sings, if that is annotated


def mono_blocks(path: Path) -> Iterator[np.ndarray]:
    return map(to_mono, stream_audio(path, RATE))


def as_section(span: Span, labels: Sequence[str], group: str | None = None, sung: bool = True) -> Section:
    """An annotated span in a label set. Unless told otherwise, spans of the same name are the same music."""
    return Section(span.start, span.end, relabel(span.label, labels, sung), group or plain(span.label), 1.0)


def split_songs(
    songs: Sequence[Song], fold: int, by_artist: bool
) -> tuple[list[Song], list[Song], list[Song]]:
    """Training, validation and test songs: part `fold` tests, the next validates, the rest train."""
    keys = [song.artist if by_artist else song.identity for song in songs]
    counts = Counter(keys)
    sizes = [0] * min(FOLDS, len(counts))
    if len(sizes) < 3:
        raise SonoformError(
            f"training needs at least 3 {'artists' if by_artist else 'songs'}, not {len(sizes)}"
        )
    if not 0 <= fold < len(sizes):
        raise SonoformError(f"the fold must be from 0 to {len(sizes) - 1}, not {fold}")
    part_of = {}
    for key in sorted(counts, key=lambda key: (-counts[key], key)):
        part_of[key] = part = sizes.index(min(sizes))
        sizes[part] += counts[key]
    splits: tuple[list[Song], list[Song], list[Song]] = [], [], []
    for song, key in zip(songs, keys, strict=True):
        splits[2 - min((part_of[key] - fold) % len(sizes), 2)].append(song)
    return splits
