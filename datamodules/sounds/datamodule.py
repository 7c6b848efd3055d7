"""The data module that mixes clips into captioned recordings on the fly."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from pytorch_lightning.utilities import suggested_max_num_workers
from torch.utils.data import DataLoader

from sonoform.captions import RATE
from sonoform.captions.reference import padded
from sonoform.captions.sentences import LANGUAGES, parse, say
from sonoform.datamodules.loading import evaluation_loader, run_seed, training_loader
from sonoform.datamodules.sounds import clips as library
from sonoform.datamodules.sounds.clips import Clip
from sonoform.datamodules.sounds.demo import SOURCES, demo_sound
from sonoform.datamodules.sounds.mixer import Mixture, Mixtures, Scene, Sound
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest
from sonoform.results import Event
from sonoform.threads import cores

SPLITS = ("train", "validation", "test")
DEMO_TAKES = 40
MOST_WORKERS = 12
SCENES = {
    "tidy": Scene(),
    "varied": Scene(varied=0.8),
    "real": Scene(
        counts=(0.02, 0.08, 0.15, 0.3, 0.3, 0.15),
        semitones=4,
        varied=0.8,
        touching=0.15,
        overlapping=0.08,
        paused=0.03,
        noisy=0.45,
        reverberant=0.3,
        drifting=0.15,
        compressed=0.03,
    ),
}


class Batch(NamedTuple):
    """Mixtures for training, with each one's length in samples and its true events."""

    audio: torch.Tensor  # (batch, channels, samples), filled with zeros
    lengths: list[int]
    events: list[Sequence[Event]]


def collate(mixtures: list[Mixture], length: int | None = None) -> Batch:
    """Stack `mixtures`, cut or filled to `length` samples: by default those of the longest."""
    audio = padded([mixture.samples for mixture in mixtures], length)
    lengths = [min(mixture.samples.shape[1], audio.shape[2]) for mixture in mixtures]
    return Batch(audio, lengths, [mixture.events for mixture in mixtures])


@dataclass
class _Epochs:
    """New mixtures for each epoch."""

    first: Mixtures

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, key: tuple[int, int]) -> Mixture:
        return self.first.draw(*key)


class MixtureData(LightningDataModule):
    """Mixtures that depend only on the seed, the split, the index and, in training, the epoch.

    Args:
        source: demo, fsd (FSDKaggle2018) or clips (a folder with a subfolder for each class).
        root: Where the clips are. FSDKaggle2018 is looked for in the cache by default.
        fold: Which fifth of the recordings is tested on, from 0 to 4.
        holdout: If false, train on every clip. The scores then measure memory, not hearing.
        classes: Use only these classes.
        left_out: Classes that are never trained on, to test whether they are called unknown.
        verified_only: Of FSDKaggle2018's training clips, use only those whose label was verified.
        allow_missing: Go on without the clips that FSDKaggle2018 lists but the folder lacks.
        scene: Training mixtures: tidy as in the paper, of varied clips, or as in real recordings.
        train_size: Mixtures in an epoch.
        validation_size: Mixtures to validate on.
        test_size: Tidy mixtures to test on.
        seconds: Cut or fill training mixtures to this length.
        batch_size: Mixtures in a step.
        seed: Of the mixtures. By default training mixtures follow `seed_everything`, and the others are
            fixed, so that runs can be compared. The split does not depend on it.
        workers: Mixing processes. By default one for each core but one, up to 12.
    """

    def __init__(
        self,
        source: str = "demo",
        root: str | None = None,
        fold: int = 0,
        holdout: bool = True,
        classes: list[str] | None = None,
        left_out: list[str] | None = None,
        verified_only: bool = False,
        allow_missing: bool = False,
        scene: Literal["tidy", "varied", "real"] = "varied",
        train_size: int = 18_000,
        validation_size: int = 400,
        test_size: int = 2_000,
        seconds: int | None = None,
        batch_size: int = 32,
        seed: int | None = None,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        if not 0 <= fold < library.FOLDS:
            raise SonoformError(f"the captioner's folds are 0 to {library.FOLDS - 1}, not {fold}")
        if min(train_size, validation_size, test_size, batch_size) < 1:
            raise SonoformError(
                "data.train_size, validation_size, test_size and batch_size must be 1 or more"
            )
        self.source = source
        self.holdout = holdout
        self.scene = SCENES[scene]
        self.seed = seed or 0
        self.training_seed = run_seed(seed)
        self.sizes = {"train": train_size, "validation": validation_size, "test": test_size}
        self.seconds = seconds
        self.batch_size = batch_size
        self.workers = min(suggested_max_num_workers(1), MOST_WORKERS) if workers is None else workers

        clips, test = _find_clips(source, root, verified_only, allow_missing)
        if absent := {*(classes or ()), *(left_out or ())} - {clip.label for clip in clips}:
            raise SonoformError(f"the data has no class called {', '.join(sorted(absent))}")
        # Split first, so that a run on some classes tests on the same recordings as a run on all.
        splits = library.split_clips(clips, fold, test) if holdout else dict.fromkeys(SPLITS, clips)
        self.labels = sorted(set(classes or (clip.label for clip in clips)) - set(left_out or ()))
        self.clips = {split: [x for x in found if x.label in self.labels] for split, found in splits.items()}
        self.clips["left out"] = [clip for clip in clips if clip.label in (left_out or ())]
        self.counts = Counter(clip.label for clip in clips)
        _check_labels(self.labels)
        if empty := [split for split in SPLITS if not self.clips[split]]:
            raise SonoformError(
                f"too few recordings for a {empty[0]} split; add more, or pass --data.holdout=false"
            )

    @staticmethod
    def default_source() -> tuple[str, str]:
        """Return the source to use when none is named, and a line that tells the user so."""
        if library.has_fsd():
            return "fsd", f"Data: FSDKaggle2018, from {library.fsd_folder()}."
        return (
            "demo",
            "Data: demo (generated sounds). `make data-fsd` or `sonoform download fsd` gets FSDKaggle2018.",
        )

    @cached_property
    def _contents(self) -> dict[Clip, str]:
        clips = [clip for found in self.clips.values() for clip in found]
        name: Callable[[Path], str] = str if self.source == "demo" else file_digest
        with ThreadPoolExecutor() as pool:
            return dict(zip(clips, pool.map(name, [clip.path for clip in clips]), strict=True))

    def fingerprint(self) -> str:
        """Hash the sound, class and recording of every clip of every split."""
        by_split = []
        for clips in self.clips.values():
            by_split.append([(self._contents[clip], clip.label, clip.recording) for clip in clips])
        return digest(by_split)

    @cached_property
    def sounds(self) -> dict[str, list[Sound]]:
        """The samples of each split's clips."""

        def load(clip: Clip) -> np.ndarray:
            if self.source == "demo":
                return demo_sound(clip.label, int(clip.path.name))
            return library.load_clip(clip.path, contents[clip])

        contents = self._contents
        with ThreadPoolExecutor(cores()) as pool:
            samples = dict(zip(contents, pool.map(load, contents), strict=True))
        return {
            split: [Sound(samples[clip], clip.label, clip.recording) for clip in found]
            for split, found in self.clips.items()
        }

    def prepare_data(self) -> None:
        """Fill the cache, from which the other processes then read."""
        _ = self.sounds

    def mixtures(self, split: str) -> Mixtures:
        """Return the mixtures of a `split`. Those to test on are always the paper's."""
        scenes = {"train": self.scene, "validation": replace(self.scene, varied=0), "test": SCENES["tidy"]}
        seed = self.training_seed if split == "train" else self.seed
        return Mixtures(self.sounds[split], scenes[split], self.sizes[split], (seed, SPLITS.index(split)))

    def train_dataloader(self) -> DataLoader:
        """Load new mixtures in each epoch, as `Batch`es."""
        length = self.seconds * RATE if self.seconds else None
        return training_loader(
            _Epochs(self.mixtures("train")),
            self.trainer,
            self.training_seed,
            batch_size=self.batch_size,
            num_workers=self.workers,
            collate_fn=partial(collate, length=length),
            pin_memory=torch.cuda.is_available(),
        )

    def _lists_of(self, split: str) -> DataLoader:
        return evaluation_loader(
            self.mixtures(split),
            self.trainer,
            batch_size=self.batch_size,
            num_workers=self.workers,
            collate_fn=list,
        )

    def val_dataloader(self) -> DataLoader:
        """Load lists of validation `Mixture`s."""
        return self._lists_of("validation")

    def test_dataloader(self) -> DataLoader:
        """Load lists of test `Mixture`s."""
        return self._lists_of("test")

    def predict_dataloader(self) -> DataLoader:
        """Load the same."""
        return self._lists_of("test")

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Move only training audio: events are plain values, and validation moves its own."""
        if isinstance(batch, Batch):
            return batch._replace(audio=batch.audio.to(device, non_blocking=True))
        return batch


def _find_clips(
    source: str, root: str | None, verified_only: bool, allow_missing: bool
) -> tuple[list[Clip], set[str] | None]:
    """A source's clips, and its own test recordings if it has any."""
    if source != "fsd" and (verified_only or allow_missing):
        raise SonoformError("data.verified_only and data.allow_missing apply only to the source fsd")
    if source == "demo":
        if root:
            raise SonoformError("the source `demo` is generated, and takes no root")
        return [
            Clip(Path(x, str(take)), x, f"{x}/{take}") for x in SOURCES for take in range(DEMO_TAKES)
        ], None
    if source == "clips":
        if root is None:
            raise SonoformError(
                "the source `clips` needs --root (ROOT=): a folder with a subfolder for each class"
            )
        return library.read_folder(Path(root)), None
    if source != "fsd":
        raise SonoformError(f"no data called {source!r}; choose demo, fsd or clips")
    listed, test = library.read_fsd(Path(root) if root else library.fsd_folder(), verified_only)
    missing = [clip.path for clip in listed if not clip.path.is_file()]
    if missing and not allow_missing:
        raise SonoformError(
            f"{missing[0]} is missing, with {len(missing) - 1} more of {len(listed)} clips; "
            "pass --data.allow_missing=true to go on without them"
        )
    clips = [clip for clip in listed if clip.path.is_file()]
    return clips, test & {clip.recording for clip in clips} or None


def _check_labels(labels: list[str]) -> None:
    if len(labels) < 2:
        raise SonoformError(
            f"training needs two or more classes, each a subfolder of audio; found {len(labels)}"
        )
    for label in labels:
        if any(parse(say([label] * 2, lang), labels, lang) != [label] * 2 for lang in LANGUAGES):
            raise SonoformError(f"a caption could not tell the class {label!r} from another; rename it")
