"""Songs for the labeler: one fold of one or more data sets."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from sonoform.datamodules.loading import evaluation_loader, training_loader
from sonoform.datamodules.songs.augment import UNLABELLED, Example, augment, excerpt, make_example
from sonoform.datamodules.songs.corpus import Song, split_songs
from sonoform.datamodules.songs.features import load_features, prepare_features
from sonoform.datamodules.songs.midi import SOUND_FONT
from sonoform.datamodules.songs.sources.rwc import rwc_home
from sonoform.datamodules.songs.sources.table import folder_labels, read_songs
from sonoform.errors import SonoformError
from sonoform.files import digest
from sonoform.sections.labels import SEVEN, TEN


def collate(examples: list[Example]) -> dict[str, torch.Tensor]:
    """A padded batch. Its length is rounded up, so that a GPU meets few shapes."""
    items = [{"frames": example.frames, **example.targets()} for example in examples]
    batch = {"lengths": torch.tensor([len(example.frames) for example in examples])}
    longest = -(-int(batch["lengths"].max()) // 64) * 64
    for name, first in items[0].items():
        rows = [torch.from_numpy(item[name]) for item in items]
        filler = rows[0].new_empty(longest, *first.shape[1:])
        batch[name] = pad_sequence([*rows, filler], True, UNLABELLED if first.dtype == np.int64 else 0)[:-1]
    return batch


@dataclass
class _TrainingSongs:
    examples: list[Example]
    vary: bool
    seed: int

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, key: tuple[int, int]) -> Example:
        rng, example = np.random.default_rng([self.seed, *key]), self.examples[key[1]]
        return excerpt(augment(example, rng) if self.vary else example, rng)


class SongData(LightningDataModule):
    """One of ten fixed folds of 80% training, 10% validation and 10% test songs.

    Args:
        source: demo, rwc, rwc-midi, billboard or folder; several are joined by "+".
        root: The data's folder; for several sources, their folders joined by commas.
        fold: Which tenth is the test set.
        vocabulary: The paper's ten labels, the usual seven, or a folder's own.
        by_artist: Keep each artist in one part. Billboard always is.
        final: Train on the validation songs too. For when the settings are chosen.
        front_end: What the network reads: "mel", or "form" (chroma, timbre and singing).
        augment: Vary the training songs; for the "form" front end.
        fonts: Sound fonts for rwc-midi. Training uses all, scoring the first.
        demo_songs: How many songs `demo` generates.
    """

    def __init__(
        self,
        source: str = "demo",
        root: str | None = None,
        fold: int = 0,
        vocabulary: Literal["ten", "seven", "own"] = "ten",
        by_artist: bool = False,
        final: bool = False,
        front_end: Literal["form", "mel"] = "form",
        augment: bool = True,
        fonts: tuple[str, ...] = (str(SOUND_FONT),),
        demo_songs: int = 50,
        batch_size: int = 4,
        workers: int = 0,
        seed: int = 0,
    ) -> None:
        super().__init__()
        sources = source.split("+")
        roots = [root] if len(sources) == 1 else (root or "").split(",")
        folders = [Path(name).expanduser() if name else None for name in roots]
        if len(folders) != len(sources):
            raise SonoformError(f"{source} needs {len(sources)} roots, joined by commas")
        if front_end == "mel" and ("billboard" in sources or augment):
            raise SonoformError(
                "the mel front end needs audio, which Billboard lacks, and data.augment=false"
            )
        if vocabulary == "ten" and "billboard" in sources:
            raise SonoformError("Billboard does not have the ten labels; use data.vocabulary=seven")
        if vocabulary == "own" and not (source == "folder" and folders[0]):
            raise SonoformError("training on your own labels needs the source `folder` and a root")
        own = folder_labels(folders[0]) if vocabulary == "own" and folders[0] else None
        self.labels = own or list(TEN if vocabulary == "ten" else SEVEN)
        self.front_end, self.augment, self.seed = front_end, augment, seed
        self.batch_size, self.workers = batch_size, workers

        self.songs: list[Song] = []
        self.train: list[Song] = []
        self.validation: list[Song] = []
        self.test: list[Song] = []
        self.extra: list[
            Song
        ] = []  # also trained on: renderings in other fonts, and a final model's validation songs
        for name, folder in zip(sources, folders, strict=True):
            for number, font in enumerate(fonts if name == "rwc-midi" else fonts[:1]):
                songs = read_songs(name, folder, self.labels, Path(font), demo_songs)
                train, validation, test = split_songs(songs, fold, by_artist or name == "billboard")
                self.songs += songs
                self.extra += validation if final else []
                if number:
                    self.extra += train
                else:
                    self.train += train
                    self.validation += validation
                    self.test += test

    @staticmethod
    def default_source() -> tuple[str, str]:
        if (rwc_home() / "complete").exists():
            return "rwc", f"Data: rwc, the RWC Popular recordings in {rwc_home()}."
        return "demo", "Data: demo, generated songs. For the RWC recordings run `make data-rwc` (4 GB) first."

    def fingerprint(self) -> str:
        """A digest of the sound and annotation of every song, which is the same for all folds."""
        return digest(
            sorted(digest(s.id, s.content, s.singing, list(map(astuple, s.sections))) for s in self.songs)
        )

    def prepare_data(self) -> None:
        prepare_features(self.songs)

    def _example(self, song: Song) -> Example:
        return make_example(song, load_features(song)[self.front_end], self.labels)

    def train_dataloader(self) -> DataLoader:
        examples = list(map(self._example, self.train + self.extra))
        songs = _TrainingSongs(examples, self.augment, self.seed)
        options = {"num_workers": self.workers, "persistent_workers": self.workers > 0, "collate_fn": collate}
        lengths = [len(example.frames) for example in examples]
        return training_loader(songs, self.trainer, self.seed, lengths, batch_size=self.batch_size, **options)

    def val_dataloader(self) -> DataLoader:
        examples = [excerpt(self._example(song), np.random.default_rng(0)) for song in self.validation]
        return evaluation_loader(examples, self.trainer, batch_size=self.batch_size, collate_fn=collate)
