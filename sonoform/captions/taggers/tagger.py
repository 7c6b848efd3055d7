"""Timed events from a tagger, which classifies whole clips.

The tagger runs on full windows that overlap by half. A sound is in both of the windows that hold its frame,
so each frame gets the lower of their logits. The detector's decoder makes events of those frames.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, repeat, tee
from pathlib import Path

import numpy as np

from sonoform.audio import to_mono
from sonoform.audio.samples import Chunk, to_blocks
from sonoform.captions import RATE
from sonoform.captions.detection.decoding import ClassTree, Decoding, FrameProbabilities
from sonoform.captions.detection.detector import FrameDetector
from sonoform.captions.detection.events import Calibration
from sonoform.captions.detection.sliding_window import WINDOW, Window, frame_levels
from sonoform.captions.network import FRAME, FRAME_SECONDS, MAX_POLYPHONY
from sonoform.captions.taggers.audioset import GROUPS, find_parents
from sonoform.captions.taggers.model_files import read_classes
from sonoform.captions.taggers.networks import load_tagger

# Tuned for YAMNet on the validation recordings of benchmarks/caption_accuracy.py.
MULTI_LABEL = Decoding(
    name_weight=0.3,
    count_weight=1.0,
    start_cost=0.0,
    change_weight=0.5,
    thresholds=(0.15,) * MAX_POLYPHONY,
    source_threshold=0.15,
    child_weight=1.0,
    parent_threshold=0.2,
    rival_weight=0.0,
)
SINGLE_LABEL = replace(MULTI_LABEL, thresholds=(0.5,), source_threshold=0.5)

BATCH_SIZE = 8  # windows
SILENT = 10 ** (-70 / 10)  # the mean square under which a window is not classified
SILENT_LOGIT = -20.0  # of every class in such a window
AUDIBLE_RANGE = 35.0  # dB under the loudest frame within about 10 s, below which a frame holds no sound


class Tagger(FrameDetector):
    """Finds events in a tagger's own classes. Threads may share one.

    Args:
        path: A .tflite file, or a folder with an audio classifier of transformers.
        device: Where a classifier of transformers runs.

    Attributes:
        rate: The sample rate that it wants, in hertz.

    Raises:
        SonoformError: If `path` holds no whole audio classifier, or one that needs its own code.
    """

    def __init__(self, path: Path, device: str = "cpu") -> None:
        classes = read_classes(path)
        self.network = load_tagger(path, device)
        self.rate = self.network.rate
        self.outputs = classes.outputs
        self.labels = classes.labels
        self.parents = {}  # every output that can be an event is among the labels
        self.tree = ClassTree(self.outputs, find_parents(self.outputs), GROUPS)
        self.decoding = MULTI_LABEL if classes.is_multi_label else SINGLE_LABEL
        self.calibration = Calibration(threshold=self.decoding.source_threshold, prominence=0.0)
        self._is_event = ~np.isin(self.outputs, list(classes.not_events))

    def windows(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        """Yield the predictions for a recording, which comes as (channels, samples) `blocks` at `rate`."""
        for_decoder, for_network = tee(Chunk(self.rate, block) for block in blocks)
        frames = self._frame_logits(for_network)
        for samples in to_blocks(for_decoder, RATE, WINDOW * FRAME):
            levels = frame_levels(samples)
            logits = np.stack(list(islice(frames, len(levels))))
            # A window's classes belong to its audible frames, which sharpens the times of isolated sounds.
            is_audible = levels > levels.max() - AUDIBLE_RANGE
            labels = is_audible[:, None] * self._is_event / (1 + np.exp(-logits))
            probabilities = FrameProbabilities.from_labels(labels)
            no_counts = np.zeros_like(probabilities.counts)  # the class tree counts the sources
            yield Window(samples, probabilities._replace(counts=no_counts, embeddings=logits))

    def _frame_logits(self, chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
        """Yield the (classes,) logits of each frame. The last go on for ever."""
        frames_in_a_hop = max(math.floor(self.network.window / 2 / self.rate / FRAME_SECONDS + 1e-6), 1)
        hop = round(frames_in_a_hop * FRAME_SECONDS * self.rate)
        clips = _overlapping_clips(to_blocks(chunks, self.rate, hop), self.network.window)
        batches = iter(lambda: list(islice(clips, BATCH_SIZE)), [])
        previous = None
        for logits in chain.from_iterable(map(self._classify, batches)):
            yield from repeat(logits if previous is None else np.minimum(previous, logits), frames_in_a_hop)
            previous = logits
        if previous is not None:
            yield from repeat(previous)

    def _classify(self, clips: list[np.ndarray]) -> np.ndarray:
        """(clips, classes) logits. Clips that are shorter than the others are padded."""
        length = max(map(len, clips))
        batch = np.stack([np.pad(clip, (0, length - len(clip))) for clip in clips])
        logits = np.full((len(batch), len(self.outputs)), SILENT_LOGIT, np.float32)
        has_sound = np.einsum("bn,bn->b", batch, batch) > SILENT * length
        if has_sound.any():
            logits[has_sound] = self.network(batch[has_sound])
        return logits


def _overlapping_clips(hops: Iterable[np.ndarray], length: int) -> Iterator[np.ndarray]:
    """After each (channels, samples) hop but the first, yield the last `length` samples in mono.

    A recording of a single hop gives that hop.
    """
    clip = np.zeros(0, np.float32)
    count = 0
    for count, hop in enumerate(hops, start=1):
        clip = np.concatenate([clip, to_mono(hop)])[-length:]
        if count > 1:
            yield clip
    if count == 1:
        yield clip
