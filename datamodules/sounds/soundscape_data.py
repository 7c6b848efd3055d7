"""The data module that makes soundscapes for the detector on the fly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from sonoform.audio import read_mono
from sonoform.captions import RATE, UNKNOWN
from sonoform.captions.ontology import ancestors
from sonoform.captions.text.vocabulary import Vocabulary, find_table
from sonoform.datamodules.sounds import eval_sets
from sonoform.datamodules.sounds.clip_data import LEFT_OUT, ClipData
from sonoform.datamodules.sounds.clip_sampling import Source
from sonoform.datamodules.sounds.clips import KEPT_LENGTH, Clip, load_clip, read_folder, unlabelled_clips
from sonoform.datamodules.sounds.distillation import Teacher, UnlabelledSegment, examples_by_class
from sonoform.datamodules.sounds.examples import ExampleLoaders, example_length, frame_targets
from sonoform.datamodules.sounds.mixtures import Mixture, Mixtures, Scene, Sound
from sonoform.datamodules.sounds.soundscapes import DistillationSoundscapes, Recipe, Soundscapes
from sonoform.errors import SonoformError
from sonoform.files import AUDIO_SUFFIXES, digest, file_digest, files_under

EXCERPT_HOP = 25 * RATE  # samples between the excerpts that are taken from a long extra file
SHORTEST_EXCERPT = 2 * RATE
EXAMPLES_TRIED = 40  # of a class that has no clips, before a student is taken not to have learned it
EVAL_SET_STREAM = 4  # of random numbers; the splits have 0 to 2, and the conditions 3


@dataclass
class _Examples:
    """`size` soundscapes as `frame_targets`, which are new in each epoch."""

    soundscapes: Soundscapes
    labels: list[str]
    length: int
    size: int
    seed: tuple[int, int]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, key: int | tuple[int, int]) -> dict[str, np.ndarray]:
        epoch, index = key if isinstance(key, tuple) else (0, key)
        soundscape = self.soundscapes.draw(self.length, np.random.default_rng([*self.seed, epoch, index]))
        return frame_targets(soundscape, self.labels, self.soundscapes.recipe.outdoors)


class SoundscapeData(ClipData, ExampleLoaders):
    """Soundscapes that depend only on the seed, the split, the index and, in training, the epoch.

    Args:
        source: demo, fsd (FSDKaggle2018) or clips (a folder with a subfolder for each class).
        root: Where the clips are.
        backgrounds: A folder of real ambiences that have no class.
        rooms: A folder of impulse responses.
        extra: A folder of more audio for some of the classes, a subfolder for each. It only trains, and
            its files may be long. Those of a held-out recording or origin are left out.
        teacher: A tagger to distil, as `--model` names one, such as yamnet. Its classes join the clips'.
        unlabelled: Folders of any audio, which the teacher labels. They only train.
        unlabelled_share: The share of training soundscapes that are mixed for the teacher to label.
        seconds: The length of a soundscape. It is rounded up to a multiple of 1.28 s.
        recipe: How often each thing happens in a soundscape.

    Attributes:
        parents: With an AudioSet teacher, the broader class of each class that has one.
        teacher_outputs: The number of the teacher's own classes, or 0.
        words: The user's table of wording beside the class folders, or None.
    """

    def __init__(
        self,
        source: str = "demo",
        root: str | None = None,
        backgrounds: str | None = None,
        rooms: str | None = None,
        extra: str | None = None,
        teacher: str | None = None,
        unlabelled: str | list[str] | None = None,
        unlabelled_share: float = 0.6,
        seconds: float = 5.12,
        recipe: Recipe = Recipe(),  # noqa: B008 (it is frozen)
        **kwargs: Any,
    ) -> None:
        super().__init__(source, root, **kwargs)
        if UNKNOWN in self.labels:
            raise SonoformError(f"a class cannot be called {UNKNOWN!r}; rename its folder")
        self.length = example_length(seconds)
        self.recipe = recipe
        if unlabelled and not teacher:
            raise SonoformError("data.unlabelled needs a data.teacher to label it, such as yamnet")
        if not 0 <= unlabelled_share <= 1:
            raise SonoformError(f"data.unlabelled_share must be from 0 to 1, not {unlabelled_share}")
        self.teacher = Teacher(teacher, self.labels) if teacher else None
        self.unlabelled_share = unlabelled_share
        self.clip_labels = self.labels
        self.labels = self.teacher.labels if self.teacher else self.labels
        self.parents = self.teacher.parents if self.teacher else {}
        self.teacher_outputs = self.teacher.outputs if self.teacher else 0

        folders = [unlabelled] if isinstance(unlabelled, str) else unlabelled or []
        self.unlabelled = self._not_held_out([clip for folder in folders for clip in _audio_files(folder)])
        self.backgrounds = _audio_files(backgrounds)
        self.rooms = _audio_files(rooms)
        self.extra = read_folder(Path(extra)) if extra else []
        if unknown_classes := {clip.label for clip in self.extra} - set(self.labels):
            raise SonoformError(f"{extra}: {', '.join(sorted(unknown_classes))} is not one of the classes")
        self.extra = self._not_held_out(self.extra)
        self.words = find_table(Path(root)) if source == "clips" and root else None
        Vocabulary.for_labels(self.labels, self.words)  # a mistake in it should not wait until after training

    def _not_held_out(self, files: list[Clip]) -> list[Clip]:
        """Leave out the `files` of a held-out origin or recording, and copies of a held-out clip."""
        held_out = [clip for split in ("validation", "test") if self.holdout for clip in self.clips[split]]
        held_out += self.clips[LEFT_OUT]
        recordings = {clip.recording for clip in held_out}
        contents = {self._contents[clip] for clip in held_out} if files else set()
        origins = set.union(*self.origins.values())
        return [
            file
            for file in files
            if not (
                file.recording in recordings or file.origin in origins or file_digest(file.path) in contents
            )
        ]

    def fingerprint(self) -> str:
        """Hash the clips, everything that they are mixed with, their wording, and any teacher."""
        others = [
            [(file_digest(x.path), x.label, x.origin) for x in found]
            for found in (self.backgrounds, self.rooms)
        ]
        extra = [(file_digest(clip.path), clip.label) for clip in self.extra]
        parts = [super().fingerprint(), others, extra, self.words and file_digest(self.words)]
        if self.teacher:
            parts += [self.teacher.digest, [(file_digest(x.path), x.recording) for x in self.unlabelled]]
        return digest(*parts)

    @cached_property
    def _segments(self) -> list[UnlabelledSegment]:
        return self.teacher.segments(self.unlabelled) if self.teacher else []

    def setup(self, stage: str) -> None:
        """Put the teacher on the trainer's device."""
        if self.teacher and self.trainer:
            self.teacher.device = str(self.trainer.strategy.root_device)

    def prepare_data(self) -> None:
        """Fill the cache, from which the other processes then read."""
        super().prepare_data()
        self.setup("fit")
        _ = self._segments

    def learned_labels(self, find_labels: Callable[[np.ndarray], set[str]]) -> list[str]:
        """Return the classes that a student should keep, with their ancestors.

        They are those that have clips, and those that it names in at least one of the teacher's examples.

        Args:
            find_labels: Maps mono samples to the student's names for the sounds in them.
        """
        learned = {*self.clip_labels, *(clip.label for clip in self.extra)}
        for label, examples in examples_by_class(self._segments).items():
            if label in learned or any(label in find_labels(x.samples) for x in examples[:EXAMPLES_TRIED]):
                learned.add(label)
        learned |= {parent for label in learned for parent in ancestors(label, self.parents)}
        return [label for label in self.labels if label in learned or not self._segments]

    def soundscapes(self, split: str) -> Soundscapes:
        """Return what makes the soundscapes of a `split`."""
        held_out_origins = set().union(*(origins for name, origins in self.origins.items() if name != split))
        backgrounds: list[Source] = [
            _loaded(clip) for clip in self.backgrounds if clip.origin not in held_out_origins
        ]
        rooms = [_loaded(room).samples for room in self.rooms]
        if split != "train":
            return Soundscapes(self.sounds[split], backgrounds, rooms, self.recipe)
        sounds = self.sounds[split] + self._extra_sounds
        if not self.teacher:
            return Soundscapes(sounds, backgrounds, rooms, self.recipe)
        backgrounds += [segment for segment in self._segments if segment.is_ambience]
        return DistillationSoundscapes(
            sounds, backgrounds, rooms, self.recipe, self._segments, self.unlabelled_share
        )

    def on_after_batch_transfer(self, batch: dict[str, Tensor], dataloader_idx: int) -> dict[str, Tensor]:
        """Add the teacher's labels to a `batch`. It runs here because a loader's workers cannot use a GPU."""
        speech, _ = self.recipe.crowd
        return self.teacher.label_batch(batch, speech) if self.teacher else batch

    @cached_property
    def _extra_sounds(self) -> list[Sound]:
        return [
            Sound(excerpt, clip.label, clip.recording)
            for clip in self.extra
            for excerpt in _excerpts(clip.path)
        ]

    def examples(self, split: str) -> _Examples:
        """Return the soundscapes of a `split`, each as the arrays of `frame_targets`."""
        size = self.sizes["train" if split == "train" else "validation"]
        return _Examples(self.soundscapes(split), self.labels, self.length, size, self.seed_of(split))

    def mixtures(self, split: str) -> Mixtures:
        """Return the paper's tidy mixtures of a `split`."""
        return Mixtures(self.sounds[split], Scene(), self.sizes[split], self.seed_of(split))

    def eval_sets(self, split: str, size: int) -> dict[str, list[Mixture]]:
        """Return the recordings of a `split` on which a detector is calibrated or scored.

        Args:
            split: "validation" or "test". Each has every other class that is left out.
            size: How many to make of each kind that is mixed.

        Returns:
            "unedited": whole clips, from the split's own origins if it has any. "over backgrounds": sounds
            over ambiences from those origins. "tidy": clean mixtures. "left out": whole clips of the
            classes that are never trained on. Any may be empty.
        """
        pairs = zip(self.sounds[split], self.clips[split], strict=True)
        of_origins = [sound for sound, clip in pairs if clip.origin in self.origins[split]] or self.sounds[
            split
        ]
        unknown_classes = sorted({sound.label for sound in self.sounds[LEFT_OUT]})
        unknown_classes = unknown_classes[1::2] if split == "validation" else unknown_classes[::2]
        seed = (*self.seed_of(split), EVAL_SET_STREAM)
        return {
            "unedited": list(eval_sets.whole_clips(of_origins)),
            "over backgrounds": list(
                eval_sets.foreground_over_background(
                    self.sounds[split], of_origins, self.recipe.ambiences, size, seed
                )
            ),
            "tidy": list(Mixtures(self.sounds[split], Scene(), size // 2, seed)),  # type: ignore[call-overload]
            LEFT_OUT: list(
                eval_sets.whole_clips(
                    [x for x in self.sounds[LEFT_OUT] if x.label in unknown_classes], most=12
                )
            ),
        }


def _audio_files(folder: str | None) -> list[Clip]:
    """The audio under a folder, with each file's recording and origin if a `clips.csv` gives them."""
    if folder is None:
        return []
    root = Path(folder)
    files = (
        [path for path in files_under(root) if path.suffix.lower() in AUDIO_SUFFIXES] if root.is_dir() else []
    )
    if not files:
        raise SonoformError(f"{folder}: not a folder with audio in it")
    return unlabelled_clips(root, files)


def _loaded(clip: Clip) -> Sound:
    return Sound(load_clip(clip.path, file_digest(clip.path)), clip.label, clip.recording)


def _excerpts(path: Path) -> Iterator[np.ndarray]:
    """Excerpts of a clip's length from all through a file, each peaking at 1."""
    samples = read_mono(path, RATE)
    for start in range(0, max(len(samples) - SHORTEST_EXCERPT, 1), EXCERPT_HOP):
        excerpt = samples[start : start + KEPT_LENGTH]
        if excerpt.any():
            yield (excerpt / np.abs(excerpt).max()).astype(np.float16)
