"""Joining clips into recordings whose events are known.

A seed must keep giving the same mixtures, so the order in which random numbers are drawn matters.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sonoform.captions import RATE
from sonoform.datamodules.sounds import effects
from sonoform.results import Event

LONGEST_CLIP = 5 * RATE  # samples
LONGEST_GAP = 0.6  # seconds between two events
LONGEST_PAUSE = 4.0  # seconds, where a scene is `paused`
OVERLAPS = (0.15, 0.45)  # the least and the most, as shares of the shorter event
LEVEL_SPREAD = 6.0  # dB by which an event may be louder or softer than the rest
FAINTEST_CUT = 0.3  # of its clip's RMS
PEAK = 0.9
TINY = 1e-12
AUDIBLE = 40.0  # an event lasts while it is within this many dB of its loudest moment


class Sound(NamedTuple):
    """A clip's samples, ready to mix."""

    samples: np.ndarray  # (samples,) at RATE
    label: str
    recording: str  # what the clip was cut from


class Mixture(NamedTuple):
    """A recording, and its events in order of onset."""

    samples: np.ndarray  # (channels, samples) at RATE
    events: tuple[Event, ...]


@dataclass(frozen=True)
class Scene:
    """What mixtures are like. The defaults are the paper's; from `varied` on, each field is a probability."""

    counts: tuple[float, ...] = (0, 0.1, 0.2, 0.4, 0.2, 0.1)  # how often there are 0, 1, 2, ... events
    snr: tuple[float, float] = (5, 35)  # dB of the events over the noise, if there is any
    semitones: float = 2  # the most by which a varied clip is transposed
    varied: float = 0  # a clip is cut, trimmed, transposed and equalised at random
    touching: float = 0  # an event follows the last with no gap
    overlapping: float = 0  # or starts before it ends
    paused: float = 0  # or after up to 4 s of nothing
    noisy: float = 0
    reverberant: float = 0
    drifting: float = 0
    compressed: float = 0
    stereo: float = 0

    def draw_count(self, rng: np.random.Generator) -> int:
        """Return how many events a mixture is to have, drawn with `rng`."""
        frequencies = np.array(self.counts)
        return int(rng.choice(len(frequencies), p=frequencies / frequencies.sum()))


def mix(clips: Sequence[Sound], scene: Scene, rng: np.random.Generator) -> Mixture:
    """Join clips into one recording.

    Args:
        clips: The sounds, in the order in which they start. With none, the result is 1 to 20 s of noise.
        scene: How they are varied and spaced, and what happens to the whole.
        rng: Draws all of that.

    Returns:
        One or two channels of float32, and an event for each clip.
    """
    stereo = rng.random() < scene.stereo
    excerpts = [_excerpt(clip.samples, scene, rng) for clip in clips]
    lengths = [len(excerpt) for excerpt in excerpts]
    # There is a gap before the first event and after the last, too.
    gaps = [_gap(before, after, scene, rng) for before, after in pairwise([0, *lengths, 0])]
    total = sum(lengths) + sum(gaps) if clips else int(rng.integers(RATE, 20 * RATE))

    samples = np.zeros((2 if stereo else 1, total), np.float32)
    sounding = np.zeros(total, bool)
    events = []
    end = 0
    for clip, excerpt, gap in zip(clips, excerpts, gaps, strict=False):
        start = end + gap
        end = start + len(excerpt)
        direction = rng.uniform(-80, 80) if stereo else None
        samples[:, start:end] += excerpt if direction is None else effects.place(excerpt, direction)
        sounding[start:end] = True
        audible = effects.audible(excerpt, AUDIBLE)
        onset = float(start + audible.start) / RATE
        offset = float(start + audible.stop) / RATE
        events.append(Event(onset, offset, clip.label, 1, direction))
    events.sort(key=lambda event: event.start)
    return Mixture(_degrade(samples, sounding, scene, rng), tuple(events))


def _excerpt(samples: np.ndarray, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Up to 5 s of a clip, without silence at either end, at a random level."""
    samples = samples.astype(np.float32)
    if rng.random() < scene.varied:
        samples = effects.vary(_random_cut(samples, rng), scene.semitones, rng)
        depth = rng.uniform(25, 60)
    else:
        depth = AUDIBLE
        start = effects.audible(samples, depth).start
        samples = samples[start : start + LONGEST_CLIP]
    samples = samples[effects.audible(samples, depth)]

    # Half-way between RMS and peak, so that neither a click nor a drone drowns the other.
    peak = float(np.abs(samples).max() + TINY)
    level = effects.rms(samples) ** 0.5 * peak**0.5
    gain = 10 ** (rng.uniform(-LEVEL_SPREAD, LEVEL_SPREAD) / 20)
    return samples * (gain / level)


def _random_cut(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """1.5 to 5 s of a clip: half the time its start, and otherwise any part."""
    length = min(LONGEST_CLIP, int(rng.uniform(1.5, 8) * RATE))
    start = int(rng.integers(max(len(samples) - length, 0) + 1))
    if rng.random() >= 0.5:
        start = 0
    cut = samples[start : start + length]
    # The end of a decay, made as loud as the rest, would be no example of its class.
    if effects.rms(cut) <= FAINTEST_CUT * effects.rms(samples):
        return samples[:length]
    return cut


def _gap(before: int, after: int, scene: Scene, rng: np.random.Generator) -> int:
    """Samples between two events of these lengths; negative if they overlap."""
    shorter = min(before, after)
    if rng.random() < scene.overlapping and shorter > RATE:
        return -int(rng.uniform(*OVERLAPS) * shorter)
    if rng.random() < scene.touching:
        return 0
    longest = LONGEST_PAUSE if rng.random() < scene.paused else LONGEST_GAP
    return int(rng.uniform(0, longest) * RATE)


def _degrade(samples: np.ndarray, sounding: np.ndarray, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Apply reverb, noise, level drift and a codec. `sounding` marks the samples that hold an event."""
    if rng.random() < scene.reverberant:
        samples = effects.reverberate(samples, rng)
    has_events = sounding.any()
    if rng.random() < scene.noisy or not has_events:
        level = effects.rms(samples[:, sounding]) if has_events else 1
        for channel in samples:
            noise = effects.noise(len(channel), rng)
            snr = rng.uniform(*scene.snr)
            channel += noise * (level * 10 ** (-snr / 20))
    if rng.random() < scene.drifting:
        samples = effects.drift(samples, rng)
    samples *= PEAK / (np.abs(samples).max() + TINY)
    if rng.random() < scene.compressed:
        samples = effects.compress(samples, rng)
    return samples


class Mixtures:
    """A data set of mixtures, each made when it is asked for. Classes are equally likely.

    Args:
        sounds: The clips to draw from.
        scene: What the mixtures are like.
        size: How many there are.
        seed: A mixture depends only on this, its epoch and its index.
    """

    def __init__(self, sounds: Sequence[Sound], scene: Scene, size: int, seed: tuple[int, ...]) -> None:
        by_label = defaultdict(list)
        for sound in sounds:
            by_label[sound.label].append(sound)
        self.classes = list(by_label.values())
        self.scene = scene
        self.size = size
        self.seed = seed

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Mixture:
        if not 0 <= index < self.size:
            raise IndexError(index)
        return self.draw(0, index)

    def draw(self, epoch: int, index: int) -> Mixture:
        """Make one mixture.

        Args:
            epoch: Each epoch has mixtures of its own. Indexing the data set gives those of epoch 0.
            index: Which of them.

        Returns:
            The mixture, whose labels have no consecutive repeats.
        """
        rng = np.random.default_rng([*self.seed, epoch, index])
        count = self.scene.draw_count(rng)
        classes = len(self.classes)
        if classes == 1:
            count = min(count, 1)

        # Sample labels with no consecutive repeats: each is the last plus a nonzero offset.
        steps = rng.integers(1, max(classes, 2), count)
        order = (rng.integers(classes) + steps.cumsum()) % classes
        clips = []
        for k in order:
            sounds = self.classes[k]
            clips.append(sounds[rng.integers(len(sounds))])
        return mix(clips, self.scene, rng)
