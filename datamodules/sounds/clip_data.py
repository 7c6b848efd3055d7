"""The base class of the captioners' data modules: a library of clips, split by recording and by origin."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
from pytorch_lightning import LightningDataModule

from sonoform.datamodules.cache import download_command
from sonoform.datamodules.loading import loader_workers, run_seed
from sonoform.datamodules.sounds.clips import (
    SPLITS,
    Clip,
    check_fold,
    fsd_folder,
    has_fsd,
    load_clip,
    read_folder,
    read_fsd,
    split_clips,
)
from sonoform.datamodules.sounds.demo import SOURCES, demo_sound
from sonoform.datamodules.sounds.mixtures import Sound
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest
from sonoform.threads import cores

LEFT_OUT = "left out"
DEMO_CLIPS_PER_CLASS = 40
CORE_CLIPS = 20  # unless the core classes are named, a class with fewer clips is rare


class ClipData(LightningDataModule):
    """Labelled clips, which a subclass mixes into training examples.

    Args:
        source: demo, fsd (FSDKaggle2018) or clips (a folder with a subfolder for each class).
        root: Where the clips are. FSDKaggle2018 is looked for in the cache by default.
        fold: Which fifth of the recordings is tested on, from 0 to 4.
        holdout: If false, train on every clip. The scores are then of training data, and too high.
        classes: Use only these classes.
        core: The classes that the report calls core. By default those with 20 clips or more.
        left_out: Classes that are never trained on, to test whether they are called unknown.
        validation_origins: Origins in `clips.csv` whose clips are all held out for validation.
        test_origins: The same for the test. If any are named, no other recording is kept for it.
        verified_only: Use only those training clips of FSDKaggle2018 whose label was verified.
        allow_missing: Go on without the clips that FSDKaggle2018 lists but the folder lacks.
        train_size: Mixtures in an epoch.
        validation_size: Mixtures to validate on.
        test_size: Mixtures to test on, which are clean and have no overlaps, as in the paper.
        batch_size: Mixtures in a step.
        seed: The mixtures' seed. By default training mixtures follow `seed_everything`, and the others are
            fixed, so that runs can be compared. The split does not depend on it.
        workers: Mixing processes. By default one for each core but one, up to 12.

    Attributes:
        labels: The classes that are trained on.
        clips: The clips of each of `SPLITS`, and of `LEFT_OUT`.
    """

    fingerprint_depends_on_fold = True

    def __init__(
        self,
        source: str = "demo",
        root: str | None = None,
        fold: int = 0,
        holdout: bool = True,
        classes: list[str] | None = None,
        core: list[str] | None = None,
        left_out: list[str] | None = None,
        validation_origins: list[str] | None = None,
        test_origins: list[str] | None = None,
        verified_only: bool = False,
        allow_missing: bool = False,
        train_size: int = 18_000,
        validation_size: int = 400,
        test_size: int = 2_000,
        batch_size: int = 32,
        seed: int | None = None,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        check_fold(fold)
        if min(train_size, validation_size, test_size, batch_size) < 1:
            raise SonoformError(
                "data.train_size, validation_size, test_size and batch_size must be 1 or more"
            )
        self.source = source
        self.holdout = holdout
        self.seed = seed or 0
        self.training_seed = run_seed(seed)
        self.sizes = {"train": train_size, "validation": validation_size, "test": test_size}
        self.batch_size = batch_size
        self.workers = loader_workers(workers, on_cpu=True)
        self.origins = {"validation": set(validation_origins or ()), "test": set(test_origins or ())}

        clips, test = _find_clips(source, root, verified_only, allow_missing)
        counts = Counter(clip.label for clip in clips)
        if not counts:
            raise SonoformError(f"{root}: no clips; put each class's audio in a subfolder named after it")
        if absent := {*(classes or ()), *(core or ()), *(left_out or ())} - counts.keys():
            raise SonoformError(f"the data has no class called {', '.join(sorted(absent))}")
        if not holdout and (validation_origins or test_origins):
            raise SonoformError("with data.holdout=false no origin is held out")
        self.core = set(core or (label for label, count in counts.items() if count >= CORE_CLIPS))
        self.labels = sorted(set(classes or counts) - set(left_out or ()))

        # Split first, so that a run on some classes tests on the same recordings as a run on all.
        splits = _split(clips, fold, test, self.origins) if holdout else dict.fromkeys(SPLITS, clips)
        self.clips = {split: [x for x in splits[split] if x.label in self.labels] for split in SPLITS}
        self.clips[LEFT_OUT] = [clip for clip in clips if clip.label in (left_out or ())]
        if empty := [split for split in SPLITS if not self.clips[split]]:
            raise SonoformError(
                f"too few recordings for a {empty[0]} split; add more, or pass --data.holdout=false"
            )

    def seed_of(self, split: str) -> tuple[int, int]:
        """Return the seed of a `split`'s mixtures."""
        return self.training_seed if split == "train" else self.seed, SPLITS.index(split)

    @staticmethod
    def default_source() -> tuple[str, str]:
        """Return the source to use when none is named, and a line that tells the user so."""
        if has_fsd():
            return "fsd", f"Data: FSDKaggle2018, from {fsd_folder()}."
        return (
            "demo",
            f"Data: demo, generated sounds. For FSDKaggle2018 run `{download_command('fsd')}` first.",
        )

    @cached_property
    def _contents(self) -> dict[Clip, str]:
        clips = list(dict.fromkeys(clip for found in self.clips.values() for clip in found))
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
            return load_clip(clip.path, contents[clip])

        contents = {clip: self._contents[clip] for found in self.clips.values() for clip in found}
        with ThreadPoolExecutor(cores()) as pool:
            samples = dict(zip(contents, pool.map(load, contents), strict=True))
        return {
            split: [Sound(samples[clip], clip.label, clip.recording) for clip in found]
            for split, found in self.clips.items()
        }

    def prepare_data(self) -> None:
        """Fill the cache, from which the other processes then read."""
        _ = self.sounds


def _split(
    clips: Sequence[Clip], fold: int, test: set[str] | None, origins: dict[str, set[str]]
) -> dict[str, list[Clip]]:
    """Assign each held-out origin's recordings to its split, and the others with `split_clips`."""
    if absent := set.union(*origins.values()) - {clip.origin for clip in clips}:
        raise SonoformError(f"no clip in clips.csv has the origin {', '.join(sorted(absent))}")
    split_of = {x.recording: split for split, names in origins.items() for x in clips if x.origin in names}
    if origins["test"]:
        test = {recording for recording, split in split_of.items() if split == "test"}
    splits = split_clips([x for x in clips if x.recording not in split_of], fold, test)
    for clip in clips:
        if clip.recording in split_of:
            splits[split_of[clip.recording]].append(clip)
    return splits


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
            Clip(Path(x, str(seed)), x, f"{x}/{seed}")
            for x in SOURCES
            for seed in range(DEMO_CLIPS_PER_CLASS)
        ], None
    if source == "clips":
        if root is None:
            raise SonoformError(
                "the source `clips` needs --root (ROOT=): a folder with a subfolder for each class"
            )
        return read_folder(Path(root)), None
    if source != "fsd":
        raise SonoformError(
            f"no data called {source!r}; choose demo, fsd or clips, or for timed labels --config recordings"
        )
    listed, test = read_fsd(Path(root) if root else fsd_folder(), verified_only)
    missing = [clip.path for clip in listed if not clip.path.is_file()]
    if missing and not allow_missing:
        raise SonoformError(
            f"{missing[0]} is missing, with {len(missing) - 1} more of {len(listed)} clips; "
            "pass --data.allow_missing=true to go on without them"
        )
    clips = [clip for clip in listed if clip.path.is_file()]
    return clips, test & {clip.recording for clip in clips} or None
