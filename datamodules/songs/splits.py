"""Which songs train, validate and test: fixed folds of our own, or those that a split file lists."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from sonoform.datamodules.songs.corpus import Song, normal_form
from sonoform.datamodules.songs.pairs import Column, Pair, read_pairs
from sonoform.errors import SonoformError, some_of
from sonoform.files import AUDIO_SUFFIXES, digest

FOLDS = 10
MIN_PARTS = 3  # one each to train, validate and test
HELD_OUT_PARTS = 10  # with no validation part, one in so many training songs is held out for validation

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
PART_WORDS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}
SONG_COLUMN = Column("a song", ("songid", "trackid", "id", "file", "filename", "song", "track", "name"))
PART_COLUMN = Column("its part or fold", ("split", "part", "fold", "set", "subset", "partition"))

Part = int | str  # a fold's number, `TRAIN`, `VALIDATION` or `TEST`


class Split(NamedTuple):
    """The songs of one fold."""

    train: list[Song]
    validation: list[Song]
    test: list[Song]


@dataclass(frozen=True)
class Partition:
    """Songs in parts. Each numbered part, or else `TEST`, is the test set of one fold.

    Attributes:
        songs: The songs.
        parts: The part of each.
        by_artist: Whether an artist's songs must stay together.
    """

    songs: Sequence[Song]
    parts: Sequence[Part]
    by_artist: bool = False

    @property
    def test_parts(self) -> list[Part]:
        """The part that each fold tests on."""
        return sorted(set(self.parts) - {TRAIN, VALIDATION})

    def digest(self) -> str:
        """Hash which song is in which part."""
        rows = zip(self.songs, self.parts, strict=True)
        return digest(sorted((song.source, song.id, str(part)) for song, part in rows))

    def split(self, fold: int) -> Split:
        """Give the songs of a fold.

        The validation set is the part `VALIDATION` if there is one. Otherwise it is the part after the test
        part or, with under three folds, a tenth of the other songs.

        Args:
            fold: From 0.

        Raises:
            SonoformError: If there is no such fold, or it leaves too few songs to train on.
        """
        test_parts = self.test_parts
        folds = len(test_parts)
        if not 0 <= fold < folds:
            raise SonoformError(f"the fold must be from 0 to {folds - 1}, not {fold}")
        validation_part: Part = VALIDATION
        if VALIDATION not in self.parts and folds >= MIN_PARTS:
            validation_part = test_parts[(fold + 1) % folds]

        train, validation, test = [], [], []
        for song, part in zip(self.songs, self.parts, strict=True):
            if part == test_parts[fold]:
                test.append(song)
            elif part == validation_part:
                validation.append(song)
            else:
                train.append(song)
        if not validation:
            parts = _balanced_parts(_keys(train, self.by_artist), HELD_OUT_PARTS)
            validation = [song for song, part in zip(train, parts, strict=True) if part == 0]
            train = [song for song, part in zip(train, parts, strict=True) if part != 0]
        if not train:
            raise SonoformError(
                f"fold {fold} has no songs to train on, once some are held out for validation"
            )
        return Split(train, validation, test)


def assign_folds(songs: Sequence[Song], by_artist: bool = False, folds: int | None = None) -> Partition:
    """Divide songs into numbered parts of equal size.

    Args:
        songs: All of one data set. Their order makes no difference.
        by_artist: Keep each artist's songs in one part. The copies of a song always are.
        folds: How many parts. By default ten, or one for each song or artist if there are fewer.

    Raises:
        SonoformError: If there are too few songs or artists.
    """
    keys = _keys(songs, by_artist)
    count = len(set(keys))
    kind = "artists" if by_artist else "songs"
    if by_artist and count < len({song.artist for song in songs}):
        kind = "artists (those who share a song count as one)"
    if count < MIN_PARTS:
        raise SonoformError(f"training needs at least {MIN_PARTS} {kind}, not {count}")
    if folds is not None and not 2 <= folds <= count:
        raise SonoformError(f"data.folds must be from 2 to {count}, the number of {kind}, and not {folds}")
    return Partition(songs, _balanced_parts(keys, folds or FOLDS), by_artist)


def _keys(songs: Sequence[Song], by_artist: bool) -> list[str]:
    """Songs of one key stay in one part."""
    if not by_artist:
        return [song.identity for song in songs]

    # Artists who share a song count as one, as when it is in an album's folder and in a compilation's.
    artists = DisjointSet(song.artist for song in songs)
    first_artist: dict[str, str] = {}
    for song in songs:
        artists.merge(song.artist, first_artist.setdefault(song.identity, song.artist))
    return [min(artists.subset(song.artist)) for song in songs]


def _balanced_parts(keys: Sequence[str], parts: int) -> list[int]:
    """The part of each key: the commonest first, each to the part that has least so far."""
    counts = Counter(keys)
    sizes = [0] * parts
    part_of = {}
    for key in sorted(counts, key=lambda key: (-counts[key], key)):
        smallest = sizes.index(min(sizes))
        part_of[key] = smallest
        sizes[smallest] += counts[key]
    return [part_of[key] for key in keys]


def read_split_file(path: Path, songs: Sequence[Song]) -> Partition:
    """Put songs into the parts that a file gives them. Those that it does not list are left out.

    Args:
        path: A table of a song and its part: train, validation, test, or a fold's number. A song is named by
            its id, perhaps with an audio suffix, and perhaps after its source and a slash.
        songs: Of every source.

    Raises:
        SonoformError: If a row is not understood or names no song, or the parts give no test set.
    """
    named = defaultdict(list)
    for index, song in enumerate(songs):
        named[normal_form(song.id)].append(index)
        named[normal_form(f"{song.source}/{song.id}")].append(index)

    part_of: dict[int, Part] = {}
    missing = []
    for row in read_pairs(path, SONG_COLUMN, PART_COLUMN):
        part = _read_part(row)
        name = normal_form(row.key)
        indices = named[name] or named[_without_audio_suffix(name)]
        if not indices:
            missing.append(row.key)
        if len({songs[index].identity for index in indices}) > 1:
            example = f"{songs[indices[0]].source}/{row.key}"
            raise SonoformError(f"{row.place}: several sources have a song {row.key}; write it as {example}")
        for index in indices:
            if part_of.setdefault(index, part) != part:
                raise SonoformError(f"{row.place}: {row.key} is already in part {part_of[index]}")
    if missing:
        raise SonoformError(
            f"{path}: the data has no song {some_of(missing)}; its ids are like {songs[0].id}"
        )

    listed = sorted(part_of)
    partition = Partition([songs[index] for index in listed], [part_of[index] for index in listed])
    _check_test_parts(path, set(partition.parts))
    if unlisted := [song.id for index, song in enumerate(songs) if index not in part_of]:
        logging.getLogger(__name__).warning("%s: left out, as %s does not list them", some_of(unlisted), path)
    return partition


def _without_audio_suffix(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in AUDIO_SUFFIXES else name


def _read_part(row: Pair) -> Part:
    if re.fullmatch(r"\d+(\.0)?", row.value):  # pandas writes 3.0 once a column has had a gap
        return int(float(row.value))
    if row.value.casefold() not in PART_WORDS:
        raise SonoformError(
            f"{row.place}: the part should be train, validation, test or a fold's number, not {row.value!r}"
        )
    return PART_WORDS[row.value.casefold()]


def _check_test_parts(path: Path, parts: set[Part]) -> None:
    has_numbers = any(isinstance(part, int) for part in parts)
    if has_numbers and TEST in parts:
        raise SonoformError(f"{path}: has both test songs and numbered folds; give only one kind")
    if not has_numbers and TEST not in parts:
        raise SonoformError(f"{path}: has no test songs; give some the part test, or number the folds")
