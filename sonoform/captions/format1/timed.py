"""The timed captioner: cut a recording into pieces, name each, and join those that are one sound."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
from torch import nn

from sonoform.captions import RATE
from sonoform.captions.direction import direction_of, is_stereo
from sonoform.captions.format1.classifier import LONGEST_INPUT, Classifier
from sonoform.captions.format1.segmenter import FRAME_RATE, STEP, Piece, Segmenter
from sonoform.captions.sentences import UNKNOWN
from sonoform.results import Event

WINDOW = 30 * RATE  # samples that are analysed at once
HANDOVER = range(round(18 * FRAME_RATE), round(27 * FRAME_RATE))  # frames at which the next window may start
LEAST_CONFIDENCE = 0.2  # under which a sound is unknown
LONGEST_PAUSE = 3 * RATE  # samples, inside one event
LEAST_COSINE = 0.8  # between two pieces' probabilities, over which a near tie does not split them
SAME_SOURCE = 25.0  # degrees; the same sound from further apart is two events
FAINT = 10 ** (-50 / 20)  # of full scale for noise, and of the loudest event for any other


@dataclass(frozen=True)
class _Sound:
    """An event in the making."""

    start: int  # samples from the start of the recording
    end: int
    probabilities: np.ndarray  # (classes + 1,) with steady noise last
    level: float  # the RMS of the louder channel
    direction: float | None  # degrees

    @property
    def best_class(self) -> int:
        return int(self.probabilities.argmax())

    def continues_as(self, later: "_Sound") -> bool:
        """Whether `later` is more of the same sound."""
        if later.start - self.end >= LONGEST_PAUSE:
            return False
        if _degrees_apart(self.direction, later.direction) >= SAME_SOURCE:
            return False
        if self.best_class == later.best_class:
            return True
        norms = np.linalg.norm(self.probabilities) * np.linalg.norm(later.probabilities)
        return bool(self.probabilities @ later.probabilities > LEAST_COSINE * norms)

    def joined(self, later: "_Sound") -> "_Sound":
        """One sound that spans both, with the level and direction of the louder."""
        lengths = [self.end - self.start, later.end - later.start]
        probabilities = np.average([self.probabilities, later.probabilities], axis=0, weights=lengths)
        louder = later if later.level > self.level else self
        return replace(louder, start=self.start, end=max(self.end, later.end), probabilities=probabilities)


class TimedCaptioner(nn.Module):
    """Finds events with times, confidences and directions, one window of audio at a time.

    Args:
        labels: The classes.
        encoders: What the classifier listens through: names for `load_encoder`.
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
        sounds: list[_Sound] = []
        pending = np.zeros((0, 0), np.float32)
        offset = 0  # samples before `pending`
        for block in blocks:
            pending = np.concatenate([pending, block], 1) if pending.size else block
            while pending.shape[1] > WINDOW:
                pieces = self._segment(pending[:, :WINDOW])
                cut = _handover(pieces)
                settled = [piece._replace(end=min(piece.end, cut)) for piece in pieces if piece.start < cut]
                sounds += self._classify(pending[:, : cut * STEP], settled, offset)
                pending = pending[:, cut * STEP :]
                offset += cut * STEP
        if pending.size:
            sounds += self._classify(pending, self._segment(pending), offset)
        duration = (offset + pending.shape[1]) / RATE
        return self._merge_into_events(sounds), duration

    def _segment(self, window: np.ndarray) -> list[Piece]:
        is_constant = not np.ptp(window, axis=1).any()
        if is_constant:
            return []
        if pieces := self.segmenter.pieces(window):
            return pieces
        # A steady sound that fills the window may pass for background: the classifier decides.
        return [Piece(start=0, end=math.ceil(window.shape[1] / STEP), onset=1.0, shared=0)]

    def _classify(self, window: np.ndarray, pieces: list[Piece], offset: int) -> list[_Sound]:
        """A sound for each piece of a window that starts `offset` samples into the recording."""
        stereo = is_stereo(window)
        sounds = []
        for piece, following in zip_longest(pieces, pieces[1:]):
            samples = _clearest_part(window, piece)
            levels = samples.std(1)
            if not levels.any():
                continue
            end_frame = piece.end
            if following and following.start == piece.end:
                end_frame += following.shared  # this sound goes on under the next
            sound = _Sound(
                start=offset + piece.start * STEP,
                end=offset + min(end_frame * STEP, window.shape[1]),
                probabilities=self.classifier(samples[levels.argmax()]),
                level=float(levels.max()),
                direction=direction_of(samples) if stereo else None,
            )
            sounds.append(sound)
        return sounds

    def _merge_into_events(self, sounds: list[_Sound]) -> tuple[Event, ...]:
        """Drop the faint sounds, and join those that continue each other."""
        loudest = max((sound.level for sound in sounds), default=0)
        kept: list[_Sound] = []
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

    def _to_event(self, sound: _Sound) -> Event:
        label = [*self.labels, UNKNOWN][sound.best_class]
        confidence = float(sound.probabilities[sound.best_class])
        if confidence < LEAST_CONFIDENCE:
            label = UNKNOWN
            confidence = 1 - float(sound.probabilities[: len(self.labels)].sum())
        return Event(sound.start / RATE, sound.end / RATE, label, confidence, sound.direction)


def _degrees_apart(first: float | None, second: float | None) -> float:
    if first is None or second is None:
        return 0.0
    return abs(first - second)


def _clearest_part(window: np.ndarray, piece: Piece) -> np.ndarray:
    """The samples to classify: those in which the piece sounds alone, if that is most of it."""
    start = piece.start
    mostly_alone = 2 * piece.shared < piece.end - piece.start
    if mostly_alone:
        start += piece.shared
    samples = window[:, start * STEP : piece.end * STEP]
    return samples[:, :LONGEST_INPUT]


def _handover(pieces: list[Piece]) -> int:
    """The frame where the next window starts: at a clear onset, else in silence, else well inside a sound."""
    late = [piece for piece in pieces if piece.start in HANDOVER]
    if late:
        clearest = max(late, key=lambda piece: piece.onset - piece.shared)
        return clearest.start
    silent_from = max((piece.end for piece in pieces if piece.start < HANDOVER.start), default=0)
    if silent_from < HANDOVER.stop:
        return max(silent_from, HANDOVER.start)
    return HANDOVER[len(HANDOVER) // 2]
