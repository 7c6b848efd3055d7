"""The data module for recordings with timed labels."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from sonoform.captions import RATE, UNKNOWN
from sonoform.captions.detection.sliding_window import WINDOW
from sonoform.captions.network import FRAME
from sonoform.captions.text.vocabulary import Vocabulary, find_table
from sonoform.datamodules.loading import RandomExamples, loader_workers, run_seed
from sonoform.datamodules.sounds.clips import SPLITS, Clip, check_fold, decoded_file, split_clips
from sonoform.datamodules.sounds.examples import ExampleLoaders, example_length, frame_targets
from sonoform.datamodules.sounds.mixtures import Mixture
from sonoform.datamodules.sounds.soundscapes import Soundscape
from sonoform.datamodules.sounds.timed_labels import LabelledRecording, labels_of, read_labelled
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest, load_array
from sonoform.results import Event, Span
from sonoform.threads import cores

SOURCE = "recordings"
EVENT_CENTRED_SHARE = 0.5  # of the training excerpts; these are drawn around events, balanced by class
MIXUP_SHARE = 0.3  # of the training excerpts; a second excerpt is added to these


@dataclass(frozen=True)
class _CachedRecording:
    """A decoded recording: a `.npy` file of `length` mono samples at `RATE`, and its events."""

    file: Path
    length: int
    events: list[Span]

    def excerpt(self, start: int, length: int) -> Soundscape:
        """Return `length` samples from `start`, padded with silence. Events may extend beyond them."""
        samples = load_array(self.file, mmap_mode="r")[start : start + length]
        shift = start / RATE
        events = [Span(event.start - shift, event.end - shift, event.label) for event in self.events]
        inside = [event for event in events if event.end > 0 and event.start < length / RATE]
        return Soundscape(np.pad(samples, (0, length - len(samples))), inside)


class _ExcerptSampler:
    """Draws random excerpts of `length` samples, as `frame_targets`."""

    def __init__(self, recordings: Sequence[_CachedRecording], labels: list[str], length: int) -> None:
        self.recordings = recordings
        self.labels = labels
        self.length = length
        lengths = np.array([recording.length for recording in recordings])
        self.shares = lengths / lengths.sum()
        by_class = defaultdict(list)
        for recording in recordings:
            for event in recording.events:
                by_class[event.label].append((recording, event))
        self.by_class = list(by_class.values())

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        soundscape = self._draw(rng)
        if rng.random() < MIXUP_SHARE:
            other = self._draw(rng)
            soundscape = Soundscape(soundscape.samples + other.samples, soundscape.events + other.events)
        return frame_targets(soundscape, self.labels)

    def _draw(self, rng: np.random.Generator) -> Soundscape:
        if rng.random() < EVENT_CENTRED_SHARE:
            of_a_class = self.by_class[rng.integers(len(self.by_class))]
            recording, event = of_a_class[rng.integers(len(of_a_class))]
            start = rng.uniform(event.start, event.end) * RATE - rng.uniform(0, self.length)
        else:
            recording = self.recordings[rng.choice(len(self.recordings), p=self.shares)]
            start = rng.uniform(-self.length, recording.length)
        return recording.excerpt(max(min(int(start), recording.length - self.length), 0), self.length)


@dataclass
class _FixedExcerpts:
    """The excerpts of `length` samples at some `starts`, as `frame_targets`."""

    starts: list[tuple[_CachedRecording, int]]
    labels: list[str]
    length: int

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        recording, start = self.starts[index]
        return frame_targets(recording.excerpt(start, self.length), self.labels)


class RecordingData(ExampleLoaders):
    """Recordings with DCASE tables, Audacity labels or Raven tables, split by recording.

    Args:
        root: The folder of audio and tables.
        source: Its kind, which is always recordings.
        tables: The files of labels. By default all that are under the root.
        fold: Which fifth of the recordings is tested on, from 0 to 4.
        holdout: If false, train on every recording. The scores are then of training data, and too high.
        seconds: The length of an excerpt. It is rounded up to a multiple of 1.28 s.
        train_size: Excerpts in an epoch.
        validation_size: The most excerpts to validate on.
        batch_size: Excerpts in a step.
        seed: The training excerpts' seed. By default they follow `seed_everything`. The split ignores it.
        workers: Loading processes. By default none, or with a GPU one for each core but one, up to 12.

    Attributes:
        labels: The classes that are trained on.
        recordings: The recordings of "train", "validation" and "test".
        warnings: What was left out or respelled.
        words: The user's table of wording in the root, or None.
    """

    fingerprint_depends_on_fold = True
    parents = None
    teacher_outputs = 0

    def __init__(
        self,
        root: str | None = None,
        source: str = SOURCE,
        tables: list[str] | None = None,
        fold: int = 0,
        holdout: bool = True,
        seconds: float = 5.12,
        train_size: int = 2_000,
        validation_size: int = 200,
        batch_size: int = 16,
        seed: int | None = None,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        if source != SOURCE or root is None:
            raise SonoformError("the config recordings needs --root (ROOT=), and no other --data (DATA=)")
        check_fold(fold)
        if min(train_size, validation_size, batch_size) < 1:
            raise SonoformError("data.train_size, validation_size and batch_size must be 1 or more")
        self.source = source
        self.holdout = holdout
        self.length = example_length(seconds)
        self.sizes = {"train": train_size, "validation": validation_size}
        self.batch_size = batch_size
        self.training_seed = run_seed(seed)
        self.workers = loader_workers(workers)

        labelled, self.warnings = read_labelled(Path(root), [Path(table) for table in tables or ()])
        for warning in self.warnings:  # the report repeats them, but only after training
            logging.getLogger(__name__).warning(warning)
        self.recordings = _split(labelled, fold) if holdout else dict.fromkeys(SPLITS, labelled)
        self.labels = labels_of(self.recordings["train"])
        if UNKNOWN in self.labels:
            raise SonoformError(f"a class cannot be called {UNKNOWN!r}; rename it in the tables")
        self.words = find_table(Path(root))
        Vocabulary.for_labels(self.labels, self.words)  # a mistake in it should not wait until after training

    def fingerprint(self) -> str:
        """Hash the sound, the events and the split of every recording, and the wording."""
        by_split = [
            [(x.sound, [(event.start, event.end, event.label) for event in x.events]) for x in recordings]
            for recordings in self.recordings.values()
        ]
        return digest(by_split, self.words and file_digest(self.words))

    @cached_property
    def _decoded(self) -> dict[str, list[_CachedRecording]]:
        with ThreadPoolExecutor(cores()) as pool:
            return {split: list(pool.map(_decode, found)) for split, found in self.recordings.items()}

    def prepare_data(self) -> None:
        """Fill the cache, from which the other processes then read."""
        _ = self._decoded

    def examples(self, split: str) -> RandomExamples | _FixedExcerpts:
        """Return excerpts of a `split` as `frame_targets`: random ones to train on, and else fixed ones."""
        if split == "train":
            draw = _ExcerptSampler(self._decoded[split], self.labels, self.length)
            return RandomExamples(draw, self.sizes[split], self.training_seed)
        return _FixedExcerpts(
            self._excerpt_starts(split, self.length, self.sizes["validation"]), self.labels, self.length
        )

    def eval_sets(self, split: str, size: int) -> dict[str, list[Mixture]]:
        """Return up to `size` excerpts of a `split`, on which a detector is calibrated.

        Returns:
            Under "unedited", the excerpts that have events, with the dominant label's first. Under "empty",
            the others.
        """
        eval_sets: dict[str, list[Mixture]] = {"unedited": [], "empty": []}
        for recording, start in self._excerpt_starts(split, WINDOW * FRAME, size):
            length = min(WINDOW * FRAME, recording.length - start)
            samples, spans, *_ = recording.excerpt(start, length)
            events = [Event(max(x.start, 0.0), min(x.end, length / RATE), x.label, 1.0) for x in spans]
            eval_sets["unedited" if events else "empty"].append(
                Mixture(samples[None], _dominant_first(events))
            )
        return eval_sets

    def _excerpt_starts(self, split: str, length: int, most: int) -> list[tuple[_CachedRecording, int]]:
        """The starts of excerpts that cover a split, thinned out evenly if there are too many."""
        starts = [
            (recording, start)
            for recording in self._decoded[split]
            for start in range(0, recording.length, length)
        ]
        kept = np.linspace(0, len(starts), min(most, len(starts)), endpoint=False)
        return [starts[int(index)] for index in kept]


def _split(labelled: Sequence[LabelledRecording], fold: int) -> dict[str, list[LabelledRecording]]:
    """Split the recordings with `split_clips`, so that every class has one to train on."""
    clips = [Clip(x.path, label, x.recording, "") for x in labelled for label in labels_of([x]) or [""]]
    splits = {}
    for split, split_members in split_clips(clips, fold).items():
        paths = {clip.path for clip in split_members}
        splits[split] = [x for x in labelled if x.path in paths]
        if not labels_of(splits[split]):
            raise SonoformError(
                f"too few recordings with events for a {split} split; add more, or pass --data.holdout=false"
            )
    return splits


def _decode(recording: LabelledRecording) -> _CachedRecording:
    """Decode a recording into the cache, from which excerpts are then memory-mapped."""
    file = decoded_file(recording.path, recording.sound)
    length = len(load_array(file, mmap_mode="r"))
    return _CachedRecording(file, length, recording.events_within(length / RATE))


def _dominant_first(events: Sequence[Event]) -> tuple[Event, ...]:
    seconds: dict[str, float] = defaultdict(float)
    for event in events:
        seconds[event.label] += event.end - event.start
    return tuple(sorted(events, key=lambda event: -seconds[event.label]))
