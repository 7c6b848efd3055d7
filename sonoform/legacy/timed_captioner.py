"""The timed captioner of format 1 model files, whose answers must stay as they are.

A network segments the recording, a classifier names each segment, and segments of one sound are merged.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn
from torch.nn import functional

from sonoform.captions import RATE, UNKNOWN
from sonoform.captions.backbones import conv_stack
from sonoform.captions.detection.direction import direction_of, is_stereo
from sonoform.captions.front_end import LogMel
from sonoform.legacy.clip_classifier import LONGEST_INPUT, Classifier
from sonoform.results import Event

STEP = 640  # samples in a frame
FRAME_RATE = RATE / STEP
BANDS = 64
WIDTH = 192
OUTPUTS = 3  # an event starts; at least one lasts; two last

CHANNELS = (16, 32, 32)
STRIDES = ((2, 1), (2, 2), (2, 1))  # over bands, and over mel frames, of which two make a frame
LOCAL_FEATURES = CHANNELS[-1] * BANDS // math.prod(over_bands for over_bands, _ in STRIDES)

SPANS = (3, 12, 40)  # frames on either side that are compared
GROUPS = 8  # of neighbouring bands, whose changes are summed up together
POOLS = 3  # mean, peak and floor
CONTRAST_FEATURES = 2 * POOLS * len(SPANS) * GROUPS  # a mean and a spread of each

MIN_ONSET = 0.35  # the probability over which a peak starts a segment
PEAK_RADIUS = round(0.2 * FRAME_RATE)  # frames on either side in which a peak is the highest
PAUSE = 1.0  # seconds of silence that cut a segment, even with no onset after them


class SoundSegment(NamedTuple):
    """Frames `start` to `end - 1` hold one sound, or a part of one."""

    start: int
    end: int
    onset: float  # the probability that a new sound starts here
    shared: int  # frames at the start during which the sound before goes on


def _contrasts(spectrum: torch.Tensor) -> torch.Tensor:
    """How each band's mean, peak and floor after a frame differ from those before it, at each of `SPANS`.

    A new source changes the noise floor, and the peaks look through the pauses of a pulsing sound.
    The shapes are (batch, BANDS, frames) in and (batch, CONTRAST_FEATURES, frames) out.
    """
    frames = spectrum.shape[2]
    changes = []
    for span in SPANS:
        padded = functional.pad(spectrum, (span, span), "replicate")
        mean = functional.avg_pool1d(padded, span, stride=1)
        peak = functional.max_pool1d(padded, span, stride=1)
        floor = -functional.max_pool1d(-padded, span, stride=1)
        for pooled in (mean, peak, floor):
            changes.append(pooled[..., span : span + frames] - pooled[..., :frames])
    grouped = torch.cat(changes, 1).unflatten(1, (-1, BANDS // GROUPS))
    common = grouped.mean(2)
    spread = (grouped - common[:, :, None]).abs().mean(2)
    return torch.cat([common, 4 * spread], 1)


class Segmenter(nn.Module):
    """A small CNN and a BLSTM over a mel spectrogram."""

    def __init__(self) -> None:
        super().__init__()
        self.mel = LogMel(BANDS, size=512, hop=STEP // 2, depth=90)
        self.image = conv_stack(CHANNELS, STRIDES)
        inputs = LOCAL_FEATURES + BANDS + CONTRAST_FEATURES
        self.project = nn.Sequential(nn.Linear(inputs, WIDTH), nn.LayerNorm(WIDTH), nn.GELU())
        self.context = nn.LSTM(WIDTH, WIDTH // 2, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH // 2), nn.GELU(), nn.Linear(WIDTH // 2, OUTPUTS))

    def forward(self, audio: torch.Tensor) -> torch.Tensor:
        """Score every frame.

        Args:
            audio: (batch, channels, samples) at `RATE`.

        Returns:
            (batch, frames, 3) logits: an event starts; at least one lasts; two last.
        """
        mel = 2 * self.mel(audio)
        image = mel[:, None].contiguous(memory_format=torch.channels_last)
        local = self.image(image).flatten(1, 2)
        spectrum = functional.avg_pool1d(mel, 2, ceil_mode=True)
        features = torch.cat([local, spectrum, 2 * _contrasts(spectrum)], 1)
        frames = self.project(features.transpose(1, 2))
        context, _ = self.context(frames)
        return self.head(frames + context)

    @torch.no_grad()
    def segments(self, samples: np.ndarray) -> list[SoundSegment]:
        """Cut (channels, samples) at `RATE` into segments, which are in order and do not overlap."""
        length = samples.shape[1]
        silence = RATE + -length % RATE  # a second or more follows the sound, as in training
        audio = torch.from_numpy(np.pad(samples, ((0, 0), (0, silence))))
        logits = self(audio[None].to(next(self.parameters()).device))[0, : math.ceil(length / STEP)]
        return find_segments(logits.float().sigmoid().cpu().numpy())


def find_segments(probabilities: np.ndarray) -> list[SoundSegment]:
    """Cut at every likely onset, and wherever sound resumes after a pause.

    Args:
        probabilities: (frames, 3), the sigmoid of a `Segmenter`'s logits.

    Returns:
        The segments in order. Each ends with its last sounding frame before the next cut.
    """
    onset, lasting, overlapping = probabilities.T
    sounding = lasting > 0.5
    starts = _onset_peaks(onset)
    for frame in _resumptions(sounding):
        if all(abs(frame - start) > 2 * PEAK_RADIUS for start in starts):
            starts.append(frame)

    segments = []
    for start, limit in pairwise([*sorted(starts), len(onset)]):
        inside = np.flatnonzero(sounding[start:limit])
        if len(inside):
            end = start + int(inside[-1]) + 1
            shared = int(np.count_nonzero(overlapping[start:limit] > 0.5))
            segments.append(SoundSegment(start, end, float(onset[start]), shared))
    return segments


def _onset_peaks(onset: np.ndarray) -> list[int]:
    """The frames at which the onset probability is high, and after smoothing the highest nearby."""
    smooth = np.convolve(np.pad(onset, 1, "edge"), [1, 1, 1], "valid")
    neighbourhoods = sliding_window_view(np.pad(smooth, PEAK_RADIUS), 2 * PEAK_RADIUS + 1)
    is_peak = neighbourhoods.argmax(1) == PEAK_RADIUS
    return np.flatnonzero(is_peak & (onset > MIN_ONSET)).tolist()


def _resumptions(sounding: np.ndarray) -> list[int]:
    """The first sounding frame, and each that follows a pause."""
    frames = np.flatnonzero(sounding)
    gaps = np.diff(frames, prepend=-np.inf)
    return frames[gaps > PAUSE * FRAME_RATE].tolist()


WINDOW = 30 * RATE  # samples that are analysed at once
# The frames at which the next window may start.
CUT_FRAMES = range(round(18 * FRAME_RATE), round(27 * FRAME_RATE))
MIN_CONFIDENCE = 0.2  # under which a sound is unknown
LONGEST_PAUSE = 3 * RATE  # samples, inside one event
MIN_COSINE = 0.8  # between two segments' probabilities, over which a near tie does not split them
SAME_SOURCE = 25.0  # degrees; the same sound from further apart is two events
FAINT = 10 ** (-50 / 20)  # of full scale for noise, and of the loudest event for any other


@dataclass(frozen=True)
class _ClassifiedSegment:
    """A segment with its class probabilities, before neighbours are merged into events."""

    start: int  # samples from the start of the recording
    end: int
    probabilities: np.ndarray  # (classes + 1,) with steady noise last
    level: float  # the RMS of the louder channel
    direction: float | None  # degrees

    @property
    def best_class(self) -> int:
        return int(self.probabilities.argmax())

    def continues_as(self, later: "_ClassifiedSegment") -> bool:
        """Whether `later` is more of the same sound."""
        if later.start - self.end >= LONGEST_PAUSE:
            return False
        if _degrees_apart(self.direction, later.direction) >= SAME_SOURCE:
            return False
        if self.best_class == later.best_class:
            return True
        norms = np.linalg.norm(self.probabilities) * np.linalg.norm(later.probabilities)
        return bool(self.probabilities @ later.probabilities > MIN_COSINE * norms)

    def joined(self, later: "_ClassifiedSegment") -> "_ClassifiedSegment":
        """One sound that spans both, with the level and direction of the louder."""
        lengths = [self.end - self.start, later.end - later.start]
        probabilities = np.average([self.probabilities, later.probabilities], axis=0, weights=lengths)
        louder = later if later.level > self.level else self
        return replace(louder, start=self.start, end=max(self.end, later.end), probabilities=probabilities)


class TimedCaptioner(nn.Module):
    """Finds events with times, confidences and directions, one window of audio at a time.

    Args:
        labels: The classes.
        encoders: The classifier's encoders, as names for `load_encoder`.
    """

    def __init__(self, labels: Sequence[str], encoders: Sequence[str]) -> None:
        super().__init__()
        self.labels = list(labels)
        self.segmenter = Segmenter()
        self.classifier = Classifier(len(labels), encoders)

    def events(self, blocks: Iterable[np.ndarray]) -> tuple[tuple[Event, ...], float]:
        """Find the events of a recording, which is never held whole.

        Args:
            blocks: (channels, samples) arrays of any length, at `RATE`.

        Returns:
            The events in order of onset, and the recording's duration in seconds.
        """
        sounds: list[_ClassifiedSegment] = []
        pending = np.zeros((0, 0), np.float32)
        offset = 0  # samples before `pending`
        for block in blocks:
            pending = np.concatenate([pending, block], 1) if pending.size else block
            while pending.shape[1] > WINDOW:
                segments = self._segment(pending[:, :WINDOW])
                cut = _next_window_start(segments)
                settled = [
                    segment._replace(end=min(segment.end, cut)) for segment in segments if segment.start < cut
                ]
                sounds += self._classify(pending[:, : cut * STEP], settled, offset)
                pending = pending[:, cut * STEP :]
                offset += cut * STEP
        if pending.size:
            sounds += self._classify(pending, self._segment(pending), offset)
        duration = (offset + pending.shape[1]) / RATE
        return self._merge_into_events(sounds), duration

    def _segment(self, window: np.ndarray) -> list[SoundSegment]:
        is_constant = not np.ptp(window, axis=1).any()
        if is_constant:
            return []
        if segments := self.segmenter.segments(window):
            return segments
        # A steady sound that fills the window may pass for background: the classifier decides.
        return [SoundSegment(start=0, end=math.ceil(window.shape[1] / STEP), onset=1.0, shared=0)]

    def _classify(
        self, window: np.ndarray, segments: list[SoundSegment], offset: int
    ) -> list[_ClassifiedSegment]:
        """A sound for each segment of a window that starts `offset` samples into the recording."""
        stereo = is_stereo(window)
        sounds = []
        for segment, following in zip_longest(segments, segments[1:]):
            samples = _clearest_part(window, segment)
            levels = samples.std(1)
            if not levels.any():
                continue
            end_frame = segment.end
            if following and following.start == segment.end:
                end_frame += following.shared  # this sound goes on under the next
            sound = _ClassifiedSegment(
                start=offset + segment.start * STEP,
                end=offset + min(end_frame * STEP, window.shape[1]),
                probabilities=self.classifier(samples[levels.argmax()]),
                level=float(levels.max()),
                direction=direction_of(samples) if stereo else None,
            )
            sounds.append(sound)
        return sounds

    def _merge_into_events(self, sounds: list[_ClassifiedSegment]) -> tuple[Event, ...]:
        """Drop the faint sounds, and join those that continue each other."""
        loudest = max((sound.level for sound in sounds), default=0)
        kept: list[_ClassifiedSegment] = []
        for sound in sounds:
            is_noise = sound.best_class == len(self.labels)
            least_level = max(FAINT, loudest / 2) if is_noise else FAINT * loudest
            if sound.level < least_level:
                continue
            if kept and kept[-1].continues_as(sound):
                kept[-1] = kept[-1].joined(sound)
            else:
                kept.append(sound)
        return tuple(self._to_event(sound) for sound in kept)

    def _to_event(self, sound: _ClassifiedSegment) -> Event:
        label = [*self.labels, UNKNOWN][sound.best_class]
        confidence = float(sound.probabilities[sound.best_class])
        if confidence < MIN_CONFIDENCE:
            label = UNKNOWN
            confidence = 1 - float(sound.probabilities[: len(self.labels)].sum())
        return Event(sound.start / RATE, sound.end / RATE, label, confidence, sound.direction)


def _degrees_apart(first: float | None, second: float | None) -> float:
    if first is None or second is None:
        return 0.0
    return abs(first - second)


def _clearest_part(window: np.ndarray, segment: SoundSegment) -> np.ndarray:
    """The samples to classify: those in which the segment sounds alone, if that is most of it."""
    start = segment.start
    mostly_alone = 2 * segment.shared < segment.end - segment.start
    if mostly_alone:
        start += segment.shared
    samples = window[:, start * STEP : segment.end * STEP]
    return samples[:, :LONGEST_INPUT]


def _next_window_start(segments: list[SoundSegment]) -> int:
    """The frame where the next window starts: at a clear onset, else in silence, else well inside a sound."""
    late = [segment for segment in segments if segment.start in CUT_FRAMES]
    if late:
        clearest = max(late, key=lambda segment: segment.onset - segment.shared)
        return clearest.start
    silent_from = max((segment.end for segment in segments if segment.start < CUT_FRAMES.start), default=0)
    if silent_from < CUT_FRAMES.stop:
        return max(silent_from, CUT_FRAMES.start)
    return CUT_FRAMES[len(CUT_FRAMES) // 2]
