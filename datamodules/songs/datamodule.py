"""Songs for the labeler: one fold of one or more data sets."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from sonoform.datamodules.cache import download_command
from sonoform.datamodules.fluidsynth import SOUND_FONT
from sonoform.datamodules.loading import evaluation_loader, loader_workers, run_seed, training_loader
from sonoform.datamodules.songs.augment import UNLABELLED, Example, augment, excerpt, make_example, vary_form
from sonoform.datamodules.songs.corpus import Song
from sonoform.datamodules.songs.features import StoredFrames, choose_frames, prepare_features
from sonoform.datamodules.songs.sources.rwc import rwc_home
from sonoform.datamodules.songs.sources.table import DEMO_SONGS, about, read_songs
from sonoform.datamodules.songs.splits import Partition, assign_folds, read_split_file
from sonoform.datamodules.songs.vocabulary import LabelMapping, own_labels, unknown_share, unknown_words
from sonoform.errors import SonoformError
from sonoform.files import digest
from sonoform.models.choices import Choice
from sonoform.sections.features.front_ends import COLUMNS
from sonoform.sections.labels import LABEL_SETS

DEFAULT_FONTS = (str(SOUND_FONT),)
FRAMES_ROUNDED_TO = 64  # so that a GPU meets few shapes
MAX_UNKNOWN = 0.5  # of the annotated time; with more, the label set is the wrong one


def collate(examples: list[Example]) -> dict[str, torch.Tensor]:
    """Pad `examples` into a batch.

    Returns:
        "frames", (batch, frames, columns); "lengths", (batch,); and each of an example's targets,
        (batch, frames). Classes are padded with `UNLABELLED`, and all else with 0.
    """
    lengths = [len(example.frames) for example in examples]
    longest = FRAMES_ROUNDED_TO * math.ceil(max(lengths) / FRAMES_ROUNDED_TO)
    songs = [{"frames": example.frames, **example.targets()} for example in examples]
    batch = {"lengths": torch.tensor(lengths)}
    for name, first in songs[0].items():
        filler = UNLABELLED if first.dtype == np.int64 else 0
        padded = np.full((len(songs), longest, *first.shape[1:]), filler, first.dtype)
        for row, song, length in zip(padded, songs, lengths, strict=True):
            row[:length] = song[name]
        batch[name] = torch.from_numpy(padded)
    return batch


@dataclass
class _TrainingSongs:
    """Each song as it is varied in each epoch."""

    examples: list[Example]
    vary: Callable[[Example, np.random.Generator], Example] | None
    seed: int

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, key: tuple[int, int]) -> Example:
        epoch, index = key
        rng = np.random.default_rng([self.seed, epoch, index])
        example = self.examples[index]
        if self.vary:
            example = self.vary(example, rng)
        return excerpt(example, rng)


class SongData(LightningDataModule):
    """One fold of songs: by default one of ten, with 80% training, 10% validation and 10% test songs.

    Args:
        source: demo, rwc, rwc-midi, billboard, harmonix, salami, loops, folder, or the path of a function
            that yields songs. Several are joined by "+".
        root: The data's folder; for several sources, their folders joined by commas.
        fold: Which part is the test set, from 0.
        vocabulary: The paper's ten labels, the usual seven, or the annotations' own. By default the source's.
        by_artist: Keep each artist in one part. Billboard and Harmonix always are.
        final: Train on the validation songs too. For when the settings are chosen.
        front_end: What the network reads: "form" (chroma, timbre and singing; the default), "mel", or a
            class. With `embeddings`, the class that computes the same from audio, if there is one.
        embeddings: A folder with `<song id>.npy` for each song, to read in place of computed features.
        frame_rate: The rows a second of those files.
        augment: Vary the training songs, by default only with the "form" front end. With any other, the one
            variation is to cut out sections.
        fonts: Sound fonts for rwc-midi. Training uses all, scoring the first.
        demo_songs: How many songs demo generates.
        batch_size: Songs in a step.
        workers: Loading processes. By default none, or with a GPU one for each core but one, up to 12.
        seed: Of the order and the variations. By default that of `seed_everything`. Folds do not use it.
        folds: How many parts the songs are divided into. By default ten, or with fewer songs one for each.
        split_file: A table of songs and their parts, in place of our folds: train, validation and test, or
            the folds' numbers.
        mapping: A table of the annotations' words and their labels. It comes before the vocabulary's rules.

    Attributes:
        labels: The label set.
        frames: Gives a song's (frames, columns), with a frame every 0.2 s.
        fold_count: How many folds there are.
        train: The training songs.
        validation: The validation songs.
        test: The test songs.
        extra: Further training songs: renderings in other fonts, and a final model's validation songs.
        resolved: The final values of the settings whose defaults depend on others.
    """

    def __init__(
        self,
        source: str = "demo",
        root: str | None = None,
        fold: int = 0,
        vocabulary: Literal["ten", "seven", "own"] | None = None,
        by_artist: bool = False,
        final: bool = False,
        front_end: Choice | None = None,
        embeddings: str | None = None,
        frame_rate: float | None = None,
        augment: bool | None = None,
        fonts: tuple[str, ...] = DEFAULT_FONTS,
        demo_songs: int = DEMO_SONGS,
        batch_size: int = 4,
        workers: int | None = None,
        seed: int | None = None,
        folds: int | None = None,
        split_file: str | None = None,
        mapping: str | None = None,
    ) -> None:
        super().__init__()
        self.source = source
        self.batch_size = batch_size
        self.workers = loader_workers(workers)
        self.seed = run_seed(seed)
        self.front_end, self.frames = choose_frames(front_end, embeddings, frame_rate)
        self.augment = self.front_end == "form" if augment is None else augment
        roots = _roots(source, root)
        vocabulary_name = vocabulary or _default_vocabulary(list(roots))
        self._check_settings(list(roots), vocabulary_name, fonts, demo_songs)
        if split_file and (folds is not None or by_artist):
            raise SonoformError("data.folds and data.by_artist do not apply: data.split_file gives the parts")

        def read(labels: Sequence[str], font: str, names: Iterable[str] = roots) -> list[Song]:
            by_source = [read_songs(name, roots[name], labels, Path(font), demo_songs) for name in names]
            return [song for songs in by_source for song in songs]

        rules = LabelMapping.read(mapping)
        if vocabulary_name == "own":
            self.labels = own_labels(read((), fonts[0]), rules)
        else:
            self.labels = list(LABEL_SETS[vocabulary_name])
        songs = rules.apply(read(self.labels, fonts[0]), self.labels)

        partitions = _partitions(songs, folds, split_file, by_artist)
        splits = [partition.split(fold) for partition in partitions]
        self.fold_count = min(len(partition.test_parts) for partition in partitions)
        self._chosen_parts = [partition.digest() for partition in partitions] if folds or split_file else []
        self.songs = [song for partition in partitions for song in partition.songs]
        self.train = [song for split in splits for song in split.train]
        self.validation = [song for split in splits for song in split.validation]
        self.test = [song for split in splits for song in split.test]
        self.extra = list(self.validation) if final else []
        self._add_renderings([read(self.labels, font, ["rwc-midi"]) for font in fonts[1:]])
        if unknown_share(self.songs) > MAX_UNKNOWN:
            raise SonoformError(
                f"the {vocabulary_name} labels have none for {unknown_words(self.songs)}, which cover "
                "most of the annotated time; train on them with --data.vocabulary=own"
            )

        self.resolved: dict[str, Any] = {"vocabulary": vocabulary_name}
        if isinstance(self.front_end, str):
            self.resolved["front_end"] = self.front_end
        elif front_end is not None:
            self.resolved["front_end"] = {key: self.front_end[key] for key in ("class_path", "init_args")}

    def _check_settings(
        self, sources: Sequence[str], vocabulary: str, fonts: Sequence[str], demo_songs: int
    ) -> None:
        if self.front_end != "form" and not isinstance(self.frames, StoredFrames):
            for source in sources:
                if not about(source).has_audio:
                    raise SonoformError(f"this front end needs audio, which {source} lacks")
        if vocabulary == "ten" and "billboard" in sources:
            raise SonoformError("Billboard does not have the ten labels; use data.vocabulary=seven")
        if not fonts or (tuple(fonts) != DEFAULT_FONTS and "rwc-midi" not in sources):
            raise SonoformError("data.fonts applies only to the source rwc-midi, which needs one or more")
        if demo_songs != DEMO_SONGS and "demo" not in sources:
            raise SonoformError("data.demo_songs applies only to the source demo")
        if self.batch_size < 1:
            raise SonoformError("data.batch_size must be 1 or more")

    def _add_renderings(self, by_font: Sequence[Sequence[Song]]) -> None:
        """Train also on the rwc-midi songs in other fonts, of which `by_font` has all for each."""
        used = {song.id: song for song in self.songs if song.source == "rwc-midi"}
        learned = [song.id for song in self.extra + self.train if song.source == "rwc-midi"]
        for songs in by_font:
            renderings = {
                song.id: replace(song, sections=used[song.id].sections) for song in songs if song.id in used
            }
            self.songs += renderings.values()
            self.extra += [renderings[name] for name in learned]

    @staticmethod
    def default_source() -> tuple[str, str]:
        """Return the source to use when none is named, and a line that tells the user so."""
        if (rwc_home() / "complete").exists():
            return "rwc", f"Data: rwc, the RWC Popular recordings in {rwc_home()}."
        command = download_command("rwc")
        return "demo", f"Data: demo, generated songs. For the RWC recordings run `{command}` (4 GB) first."

    @cached_property
    def inputs(self) -> int:
        """The columns of a frame."""
        if isinstance(self.front_end, str):
            return COLUMNS[self.front_end]
        return self.frames(self.songs[0]).shape[1]

    def fingerprint(self) -> str:
        """Hash every song's sound, annotation and embeddings, and its part if the user chose the parts.

        It is the same for all folds.
        """
        songs = []
        for song in self.songs:
            embeddings = self.frames.content(song) if isinstance(self.frames, StoredFrames) else None
            sections = [astuple(section) for section in song.sections]
            songs.append(digest(song.id, song.content, song.singing, sections, embeddings))
        return digest(sorted(songs), *self._chosen_parts)

    def prepare_data(self) -> None:
        """Fill the cache, and check every song's frames, so that no test song fails after training."""
        prepare_features(self.songs, self._checked_frames)

    def _checked_frames(self, song: Song) -> np.ndarray:
        frames = self.frames(song)
        if frames.shape[1] != self.inputs:
            raise SonoformError(
                f"{song.id} has {frames.shape[1]} features a frame, and {self.songs[0].id} has {self.inputs}"
            )
        return frames

    def _examples(self, songs: Sequence[Song]) -> list[Example]:
        return [make_example(song, self.frames(song), self.labels) for song in songs]

    def train_dataloader(self) -> DataLoader:
        """Load batches of varied training songs, as `collate` makes them."""
        examples = self._examples(self.train + self.extra)
        vary = augment if self.front_end == "form" else vary_form
        return training_loader(
            _TrainingSongs(examples, vary if self.augment else None, self.seed),
            self.trainer,
            self.seed,
            lengths=[len(example.frames) for example in examples],
            batch_size=self.batch_size,
            num_workers=self.workers,
            collate_fn=collate,
        )

    def val_dataloader(self) -> DataLoader:
        """Load the validation songs. Of a very long one, always the same excerpt."""
        examples = [excerpt(example, np.random.default_rng(0)) for example in self._examples(self.validation)]
        return evaluation_loader(examples, self.trainer, batch_size=self.batch_size, collate_fn=collate)

    def test_dataloader(self) -> DataLoader:
        """Load the test songs, whole and in the order of `test`."""
        examples = self._examples(self.test)
        return evaluation_loader(examples, self.trainer, batch_size=self.batch_size, collate_fn=collate)

    def predict_dataloader(self) -> DataLoader:
        """Load the test songs."""
        return self.test_dataloader()


def _roots(source: str, root: str | None) -> dict[str, Path | None]:
    """Each source's folder."""
    sources = source.split("+")
    if len(set(sources)) < len(sources):
        raise SonoformError(f"{source} names a source twice")
    if not root:
        return dict.fromkeys(sources)
    folders = root.split(",") if len(sources) > 1 else [root]
    if len(folders) != len(sources):
        raise SonoformError(f"{source} needs {len(sources)} roots, joined by commas")
    paths = [Path(folder).expanduser() if folder else None for folder in folders]
    return dict(zip(sources, paths, strict=True))


def _partitions(
    songs: Sequence[Song], folds: int | None, split_file: str | None, by_artist: bool
) -> list[Partition]:
    """The split file's parts of all songs, or else each source's own."""
    if split_file:
        return [read_split_file(Path(split_file).expanduser(), songs)]
    partitions = []
    for source in dict.fromkeys(song.source for song in songs):
        of_source = [song for song in songs if song.source == source]
        partitions.append(assign_folds(of_source, by_artist or about(source).by_artist, folds))
    return partitions


def _default_vocabulary(sources: Sequence[str]) -> str:
    """The one that all the sources suit. Any words can be mapped onto the seven labels."""
    vocabularies = {about(source).vocabulary for source in sources}
    return vocabularies.pop() if len(vocabularies) == 1 else "seven"
