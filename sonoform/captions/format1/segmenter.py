"""The network that says when sounds start and last, whatever they are."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn
from torch.nn import functional

from sonoform.captions import RATE
from sonoform.captions.backbones import conv_stack
from sonoform.captions.mel import LogMel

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

LEAST_ONSET = 0.35  # the probability over which a peak starts a piece
PEAK_REACH = round(0.2 * FRAME_RATE)  # frames on either side in which a peak is the highest
PAUSE = 1.0  # seconds of silence that cut a piece, even with no onset after them


class Piece(NamedTuple):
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
    def pieces(self, samples: np.ndarray) -> list[Piece]:
        """Cut one recording into pieces.

        Args:
            samples: (channels, samples) at `RATE`.

        Returns:
            The pieces in order. They do not overlap.
        """
        length = samples.shape[1]
        silence = RATE + -length % RATE  # a second or more follows the sound, as in training
        audio = torch.from_numpy(np.pad(samples, ((0, 0), (0, silence))))
        logits = self(audio[None].to(self.mel.window.device))[0, : math.ceil(length / STEP)]
        return find_pieces(logits.float().sigmoid().cpu().numpy())


def find_pieces(probabilities: np.ndarray) -> list[Piece]:
    """Cut at every likely onset, and wherever sound resumes after a pause.

    Args:
        probabilities: (frames, 3), the sigmoid of a `Segmenter`'s logits.

    Returns:
        The pieces in order. Each ends with its last sounding frame before the next cut.
    """
    onset, lasting, overlapping = probabilities.T
    sounding = lasting > 0.5
    starts = _onset_peaks(onset)
    for frame in _resumptions(sounding):
        if all(abs(frame - start) > 2 * PEAK_REACH for start in starts):
            starts.append(frame)

    pieces = []
    for start, limit in pairwise([*sorted(starts), len(onset)]):
        inside = np.flatnonzero(sounding[start:limit])
        if len(inside):
            end = start + int(inside[-1]) + 1
            shared = int(np.count_nonzero(overlapping[start:limit] > 0.5))
            pieces.append(Piece(start, end, float(onset[start]), shared))
    return pieces


def _onset_peaks(onset: np.ndarray) -> list[int]:
    """The frames at which the onset probability is high, and after smoothing the highest nearby."""
    smooth = np.convolve(np.pad(onset, 1, "edge"), [1, 1, 1], "valid")
    neighbourhoods = sliding_window_view(np.pad(smooth, PEAK_REACH), 2 * PEAK_REACH + 1)
    is_peak = neighbourhoods.argmax(1) == PEAK_REACH
    return np.flatnonzero(is_peak & (onset > LEAST_ONSET)).tolist()


def _resumptions(sounding: np.ndarray) -> list[int]:
    """The first sounding frame, and each that follows a pause."""
    frames = np.flatnonzero(sounding)
    gaps = np.diff(frames, prepend=-np.inf)
    return frames[gaps > PAUSE * FRAME_RATE].tolist()
