"""Joining clips into recordings whose events are known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sonoform.captions import RATE
from sonoform.datamodules.sounds import effects
from sonoform.results import Event

LONGEST_CLIP = 5 * RATE
LONGEST_GAP = 0.6
AUDIBLE = 40.0  # an event lasts while it is within this many dB of its loudest moment


class Sound(NamedTuple):
    """A clip's samples, ready to mix."""

    samples: np.ndarray
    label: str
    recording: str


class Mixture(NamedTuple):
    samples: np.ndarray  # (channels, samples)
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


def _take(samples: np.ndarray, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Up to 5 s of a clip, without silence at either end, at a random level."""
    samples, depth = samples.astype(np.float32), AUDIBLE
    if rng.random() < scene.varied:
        length = min(LONGEST_CLIP, int(rng.uniform(1.5, 8) * RATE))
        start = rng.integers(max(len(samples) - length, 0) + 1) * (rng.random() < 0.5)
        cut = samples[start : start + length]
        # The end of a decay, made as loud as the rest, would be no example of its class.
        cut = cut if effects.rms(cut) > 0.3 * effects.rms(samples) else samples[:length]
        samples, depth = effects.vary(cut, scene.semitones, rng), rng.uniform(25, 60)
    else:
        samples = samples[effects.audible(samples, depth).start :][:LONGEST_CLIP]
    samples = samples[effects.audible(samples, depth)]
    level = effects.rms(samples) ** 0.5 * float(np.abs(samples).max() + 1e-12) ** 0.5
    return samples * (10 ** (rng.uniform(-6, 6) / 20) / level)


def _gap(before: int, after: int, scene: Scene, rng: np.random.Generator) -> int:
    """Samples between two events of these lengths; negative if they overlap."""
    if rng.random() < scene.overlapping and min(before, after) > RATE:
        return -int(rng.uniform(0.15, 0.45) * min(before, after))
    if rng.random() < scene.touching:
        return 0
    return int(rng.uniform(0, 4 if rng.random() < scene.paused else LONGEST_GAP) * RATE)


def mix(clips: Sequence[Sound], scene: Scene, rng: np.random.Generator) -> Mixture:
    """These clips in this order."""
    stereo = rng.random() < scene.stereo
    takes = [_take(clip.samples, scene, rng) for clip in clips]
    lengths = [len(take) for take in takes]
    gaps = [_gap(*pair, scene, rng) for pair in zip([0, *lengths], [*lengths, 0], strict=True)]
    samples = np.zeros(
        (1 + stereo, sum(lengths) + sum(gaps) if clips else rng.integers(RATE, 20 * RATE)), "f"
    )
    events, at, sounding = [], 0, np.zeros(samples.shape[1], bool)
    for clip, take, gap in zip(clips, takes, gaps, strict=False):
        at += gap
        direction = rng.uniform(-80, 80) if stereo else None
        samples[:, at : at + len(take)] += take if direction is None else effects.place(take, direction)
        sounding[at : at + len(take)] = True
        heard = effects.audible(take, AUDIBLE)
        events.append(
            Event(float(at + heard.start) / RATE, float(at + heard.stop) / RATE, clip.label, 1, direction)
        )
        at += len(take)

    if rng.random() < scene.reverberant:
        samples = effects.reverberate(samples, rng)
    if rng.random() < scene.noisy or not clips:
        level = effects.rms(samples[:, sounding]) if clips else 1
        for channel in samples:
            channel += effects.noise(len(channel), rng) * (level * 10 ** (-rng.uniform(*scene.snr) / 20))
    if rng.random() < scene.drifting:
        samples = effects.drift(samples, rng)
    samples *= 0.9 / (np.abs(samples).max() + 1e-12)
    if rng.random() < scene.compressed:
        samples = effects.compress(samples, rng)
    return Mixture(samples, tuple(sorted(events, key=lambda event: event.start)))


class Mixtures:
    """`size` mixtures, of which each depends only on `seed` and its index. Classes are equally likely."""

    def __init__(self, sounds: Sequence[Sound], scene: Scene, size: int, seed: tuple[int, ...]) -> None:
        by_label = defaultdict(list)
        for sound in sounds:
            by_label[sound.label].append(sound)
        self.classes, self.scene, self.size, self.seed = list(by_label.values()), scene, size, seed

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Mixture:
        if not 0 <= index < self.size:
            raise IndexError(index)
        return self.draw(0, index)

    def draw(self, epoch: int, index: int) -> Mixture:
        rng, counts = np.random.default_rng([*self.seed, epoch, index]), np.array(self.scene.counts)
        count = rng.choice(len(counts), p=counts / counts.sum())
        # Steps round the circle of classes, so that none follows itself.
        steps = rng.integers(1, max(len(self.classes), 2), count if len(self.classes) > 1 else min(count, 1))
        chosen = [
            self.classes[k] for k in (rng.integers(len(self.classes)) + steps.cumsum()) % len(self.classes)
        ]
        return mix([sounds[rng.integers(len(sounds))] for sounds in chosen], self.scene, rng)
