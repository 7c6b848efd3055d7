"""What the beat network should say of an example."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sonoform.datamodules.beats.annotations import UNKNOWN, Beats
from sonoform.datamodules.beats.mixing import FRAMES, SECONDS, Example
from sonoform.inference.bars import PLACES
from sonoform.sections.beat_network import FRAME_RATE, TEMPI, TEMPO_HOP

MOST_BEATS = 80  # of an example, whose places are learned
IGNORED = -100  # a place that is not known, as torch's cross entropy marks it
PEAK_WIDTH = 1.1  # frames: the standard deviation of the target around a beat, which forgives a small shift
PEAK_REACH = 8  # of those, beyond which the target is 0
TEMPO_WIDTH = 0.045  # the standard deviation of the target around the tempo, in natural log
MARGIN = 0.1  # seconds before the first beat and after the last, in which there is known to be no other


class Batch(NamedTuple):
    """The network's inputs and targets. A loader adds the batch as a first axis."""

    mel: Tensor  # (FRAMES, MEL_BANDS)
    pitch: Tensor  # (pitch frames, PITCHES)
    peaks: Tensor  # (2, FRAMES) from 0 to 1, around beats and around downbeats
    known: Tensor  # (2, FRAMES) whether each of those is known
    tempi: Tensor  # (FRAMES / TEMPO_HOP, len(TEMPI) + 1) probabilities, or all 0 where they are not known
    beats: Tensor  # (MOST_BEATS + 1,) seconds
    beat_count: Tensor  # how many of those are not padding
    places: Tensor  # (MOST_BEATS,) indices into PLACES, or IGNORED


def with_targets(example: Example) -> Batch:
    """Work out the targets of an `example`."""
    times, positions = example.beats
    seconds = np.arange(FRAMES) / FRAME_RATE
    has_pulse = np.zeros(FRAMES, bool)
    tempi = np.zeros((FRAMES // TEMPO_HOP, len(TEMPI) + 1))
    beats = np.zeros(MOST_BEATS + 1)
    places = np.full(MOST_BEATS, IGNORED)
    heard = np.zeros(0, int)
    if len(times) > 1:
        has_pulse = (seconds > times[0] - MARGIN) & (seconds < times[-1] + MARGIN) & ~example.no_pulse
        middles = slice(TEMPO_HOP // 2, None, TEMPO_HOP)
        bpm = 60 / np.interp(seconds[middles], times, np.gradient(times))
        bumps = np.exp(-0.5 * (np.log(bpm.clip(TEMPI[0], TEMPI[-1])[:, None] / TEMPI) / TEMPO_WIDTH) ** 2)
        tempi[:, :-1] = has_pulse[middles, None] * bumps / bumps.sum(1, keepdims=True)

        frames = (times[:-1] * FRAME_RATE).astype(int).clip(0, FRAMES - 1)
        heard = np.flatnonzero((times[:-1] >= 0) & (times[:-1] < SECONDS) & has_pulse[frames])[:MOST_BEATS]
    if len(heard):
        beats[:] = times[heard[-1] + 1]
        beats[: len(heard)] = times[heard]
        places[: len(heard)] = _places(example.beats)[heard]
    tempi[example.no_pulse[TEMPO_HOP // 2 :: TEMPO_HOP], -1] = 1

    peaks = np.array([_peaks(times), _peaks(example.beats.downbeats)]) * has_pulse
    has_bars = (positions != UNKNOWN).any()
    # Beats are learned only where there is a pulse. Else the network stops looking for them in dense music.
    known = np.array([has_pulse, has_pulse & has_bars])
    return Batch(
        example.mel,
        example.pitch,
        torch.from_numpy(peaks).float(),
        torch.from_numpy(known),
        torch.from_numpy(tempi).float(),
        torch.from_numpy(beats).float(),
        torch.tensor(len(heard)),
        torch.from_numpy(places),
    )


def _peaks(times: np.ndarray) -> np.ndarray:
    """(FRAMES,) a Gaussian around each time."""
    if not len(times):
        return np.zeros(FRAMES)
    frames = np.arange(FRAMES)
    nearest = np.rint(np.interp(frames, times * FRAME_RATE, np.arange(len(times)))).astype(int)
    distances = abs(frames - times[nearest] * FRAME_RATE) / PEAK_WIDTH
    return np.where(distances < PEAK_REACH, np.exp(-0.5 * distances**2), 0)


def _places(beats: Beats) -> np.ndarray:
    """(beats,) each one's index in `PLACES`. A bar that is cut short counts as the one before it."""
    places = np.full(len(beats.times), IGNORED)
    metre = 4
    for bar in np.split(np.arange(len(places)), np.flatnonzero(beats.positions == 1)):
        last = beats.positions[bar].max(initial=UNKNOWN)
        is_whole = len(bar) and bar[-1] + 1 < len(places)
        if last > 3 or (last == 3 and is_whole):
            metre = last
        for beat in bar:
            if (metre, beats.positions[beat]) in PLACES:
                places[beat] = PLACES.index((metre, beats.positions[beat]))
    return places
