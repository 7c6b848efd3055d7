"""Knowledge distillation: a teacher's soft labels for unlabelled audio and for batches of soundscapes."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchaudio.functional import resample
from tqdm import tqdm

from sonoform.captions import RATE
from sonoform.captions.network import FRAME
from sonoform.captions.ontology import ancestors, ontology, subtree
from sonoform.captions.taggers.audioset import is_audioset
from sonoform.captions.taggers.model_files import find_caption_model, is_tagger, read_classes, tagger_files
from sonoform.captions.taggers.networks import TaggerNetwork, load_tagger
from sonoform.captions.text.vocabulary import name_key
from sonoform.datamodules.cache import cached_file
from sonoform.datamodules.sounds.clip_sampling import is_steady
from sonoform.datamodules.sounds.clips import Clip, decoded_file
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest, load_array, open_arrays
from sonoform.threads import worker_pool

SEGMENT = 10 * RATE  # samples into which unlabelled audio is cut
SHORTEST_SEGMENT = RATE // 10
SHORTEST_REMAINDER = 2 * RATE  # a shorter end of a file is dropped
SILENT = 1e-4  # the peak under which a segment is dropped
PEAK = 0.7  # to which audio is scaled for the teacher, whose scores may depend on the level
# Cached logits take a byte each: they run from -24 to 8 in steps of 1/8.
LOWEST_LOGIT = -24
STEPS_PER_LOGIT = 8

CONFIDENT = 0.3  # the probability from which the teacher has found a class in a segment
MIN_RECORDINGS = 3  # in which it must find a class for the student to name it
STEADY_DEPTH = 6.0  # dB within which a segment with no class must stay to serve as an ambience
PRIOR_COUNT = 3.0  # added to each class's count when the rarest class of a segment is chosen

ACTIVE = 0.1  # the soft label from which a class counts as present
UNDER_SPEECH_WEIGHT = 0.2  # of the teacher's "absent" under speech, which hides other sounds from it
SUSPECTED = 0.25  # the soft label from which a class in a real background is not trained as absent


class UnlabelledSegment(NamedTuple):
    """Up to 10 s of unlabelled audio, which stays on disk until it is drawn."""

    file: Path  # a decoded recording in the cache
    start: int  # in samples
    recording: str
    label: str  # the rarest class that the teacher finds in it
    found: frozenset[str]  # all the classes that it is confident of

    @property
    def samples(self) -> np.ndarray:
        """(n,) mono at `RATE`."""
        return _segment(load_array(self.file, mmap_mode="r"), self.start)

    @property
    def is_ambience(self) -> bool:
        """Whether it is steady and holds no class, so that it can be a background for labelled clips."""
        return not self.found and is_steady(self.samples, STEADY_DEPTH)


def _segment(samples: np.ndarray, start: int) -> np.ndarray:
    return np.asarray(samples[start : start + SEGMENT], np.float32)


class Teacher:
    """A tagger, and the student's class for each of its own.

    An AudioSet tagger's classes are mapped through the package's ontology. Any other keeps its own.

    Args:
        model: A tagger, as `--model` names one.
        clip_labels: The classes that have labelled clips. A class of the teacher's takes their spelling.

    Attributes:
        outputs: The number of the teacher's own classes.
        labels: The student's classes.
        parents: The broader class of each that has one.
        device: Where the teacher runs, if it runs in torch. Set it before first use.
    """

    def __init__(self, model: str, clip_labels: Sequence[str]) -> None:
        self.path = find_caption_model(model)
        if not is_tagger(self.path):
            raise SonoformError(f"data.teacher={model}: a teacher must be a tagger, such as yamnet")
        self.digest = digest([file_digest(file) for file in tagger_files(self.path)])
        self.device = "cpu"

        classes = read_classes(self.path)
        self.outputs = len(classes.outputs)
        names = {name: name for name in classes.labels}
        tree: dict[str, str] = {}
        if is_audioset(classes.outputs):
            tree, names = ontology()
        spellings = {name_key(label): label for label in clip_labels}

        def spelled(label: str) -> str:
            return spellings.get(name_key(label), label)

        tree = {spelled(child): spelled(parent) for child, parent in tree.items()}
        mapped = {row: spelled(names[name]) for row, name in enumerate(classes.outputs) if name in names}
        self.labels = sorted({*clip_labels, *mapped.values()})
        self.parents = subtree(self.labels, tree)

        # Evidence for a class is also evidence for its ancestors.
        column_of = {label: column for column, label in enumerate(self.labels)}
        pairs = [
            (row, column_of[label])
            for row, own in mapped.items()
            for label in (own, *ancestors(own, tree))
            if label in column_of
        ]
        self._rows, self._columns = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
        self._implies = torch.eye(len(self.labels))
        for label, column in column_of.items():
            self._implies[column, [column_of[each] for each in ancestors(label, self.parents)]] = 1

    @cached_property
    def network(self) -> TaggerNetwork:
        """The tagger itself, which is loaded only if a score is not in the cache."""
        return load_tagger(self.path, self.device)

    def __getstate__(self) -> dict[str, object]:
        """Leave the network out of a copy for another process, which loads its own."""
        return {name: value for name, value in vars(self).items() if name != "network"}

    def _quantized_logits(self, audio: np.ndarray) -> np.ndarray:
        """Map (clips, samples) at `RATE` to (clips, windows, outputs) bytes, for evenly spaced windows."""
        audio = audio * (PEAK / np.abs(audio).max(1, keepdims=True).clip(min=SILENT))
        audio = resample(torch.from_numpy(audio), RATE, self.network.rate).numpy()
        window = min(self.network.window, audio.shape[1])
        starts = np.linspace(0, audio.shape[1] - window, round(audio.shape[1] / window)).astype(int)
        logits = np.stack([self.network(audio[:, start : start + window]) for start in starts], 1)
        return ((logits - LOWEST_LOGIT) * STEPS_PER_LOGIT).round().clip(0, 255).astype(np.uint8)

    def logits(self, audio: Tensor) -> Tensor:
        """Map a batch of (clips, samples) `audio` to (clips, windows, outputs), from the cache if it can."""
        samples = audio.cpu().numpy()
        key = digest(self.digest, samples.shape, sha256(samples.data).hexdigest())
        file = cached_file(
            f"teacher/{key}.npy", lambda draft: np.save(draft, self._quantized_logits(samples))
        )
        return _dequantized(load_array(file)).to(audio.device)

    def class_logits(self, logits: Tensor) -> Tensor:
        """Map the teacher's (..., outputs) `logits` to (..., labels) logits of the student's classes."""
        evidence = logits[..., self._rows.to(logits.device)]
        columns = self._columns.to(logits.device).expand_as(evidence)
        lowest = evidence.new_full((*evidence.shape[:-1], len(self.labels)), LOWEST_LOGIT)
        return lowest.scatter_reduce(-1, columns, evidence, "amax")

    def label_batch(self, batch: dict[str, Tensor], speech: str) -> dict[str, Tensor]:
        """Add the teacher's labels to a batch.

        True labels are always kept. Where a soundscape has unlabelled audio, the teacher's are added to them.

        Args:
            batch: `frame_targets` of each soundscape, stacked.
            speech: The class under which the teacher misses other sounds.

        Returns:
            The batch with new "labels", their (batch, frames, labels) "label_weights", the teacher's
            (batch, windows, outputs) "teacher_logits", and those as (batch, windows, labels) "distilled".
        """
        logits = self.logits(batch["audio"])
        frames = batch["audio"].shape[1] // FRAME
        nearest_window = torch.arange(frames) * logits.shape[1] // frames
        distilled = self.class_logits(logits)
        soft = distilled.sigmoid()[:, nearest_window]
        with torch.autocast(logits.device.type, enabled=False):
            true = (batch["labels"] @ self._implies.to(logits.device)).clamp(max=1)

        is_unlabelled = batch["has_unlabelled_audio"][:, None, None]
        labels = torch.where(is_unlabelled, torch.maximum(true, soft), true)
        is_speech = true[..., [label == speech for label in self.labels]].sum(2, keepdim=True)
        under_speech = is_unlabelled * (labels < ACTIVE) * is_speech
        has_background = batch["has_real_background"][:, None, None] & ~is_unlabelled
        suspected = has_background * (labels == 0) * (soft / SUSPECTED).clamp(max=1)
        weights = 1 - (1 - UNDER_SPEECH_WEIGHT) * under_speech - suspected
        return batch | {
            "labels": labels,
            "label_weights": weights,
            "teacher_logits": logits,
            "distilled": distilled,
        }

    def segments(self, files: Sequence[Clip]) -> list[UnlabelledSegment]:
        """Cut unlabelled `files` into segments, and have the teacher label each. Both steps are cached.

        A file that cannot be read is left out with a warning.
        """
        with worker_pool() as pool:
            progress = tqdm(pool.map(self._scan, files), "Labelling", len(files), leave=False, disable=None)
            scanned = [row for rows in progress for row in rows]
        if not scanned:
            return []

        # Each segment is labelled with its rarest likely class, so that sampling favours rare sounds.
        scores = self.class_logits(_dequantized(np.stack([logits for *_, logits in scanned]))).sigmoid()
        rarest = (scores / (scores.sum(0) + PRIOR_COUNT).sqrt()).argmax(1).tolist()
        labels = np.array(self.labels)
        return [
            UnlabelledSegment(file, start, recording, self.labels[best], frozenset(labels[found].tolist()))
            for (file, start, recording, _), best, found in zip(
                scanned, rarest, (scores > CONFIDENT).numpy(), strict=True
            )
        ]

    def _scan(self, clip: Clip) -> list[tuple[Path, int, str, np.ndarray]]:
        """The decoded file, start, recording and highest quantized logits of each segment of a file."""
        try:
            file = decoded_file(clip.path, file_digest(clip.path), np.float16)
        except SonoformError as error:
            logging.getLogger(__name__).warning("%s; it is left out", error)
            return []

        def write(draft: Path) -> None:
            samples = load_array(file, mmap_mode="r")
            starts = []
            logits = []
            for start in range(0, max(len(samples) - SHORTEST_REMAINDER, 1), SEGMENT):
                segment = _segment(samples, start)
                if len(segment) >= SHORTEST_SEGMENT and np.abs(segment).max() > SILENT:
                    starts.append(start)
                    logits.append(self._quantized_logits(segment[None])[0].max(0))
            np.savez(draft, starts=starts, logits=logits)

        with open_arrays(cached_file(f"teacher/{digest(self.digest, file.name)}.npz", write)) as saved:
            rows = zip(saved["starts"].tolist(), saved["logits"], strict=True)
        return [(file, start, clip.recording, logits) for start, logits in rows]


def _dequantized(logits: np.ndarray) -> Tensor:
    return torch.from_numpy(logits).float() / STEPS_PER_LOGIT + LOWEST_LOGIT


def examples_by_class(segments: Sequence[UnlabelledSegment]) -> dict[str, list[UnlabelledSegment]]:
    """One segment of each recording in which the teacher finds a class, if there are enough to learn it."""
    by_recording: dict[str, dict[str, UnlabelledSegment]] = defaultdict(dict)
    for segment in segments:
        for label in segment.found:
            by_recording[label].setdefault(segment.recording, segment)
    return {label: [*found.values()] for label, found in by_recording.items() if len(found) >= MIN_RECORDINGS}
