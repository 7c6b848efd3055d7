"""A song as frames and targets for training, and the ways in which training varies it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sonoform.datamodules.songs.corpus import Song
from sonoform.sections.features import CHROMA, HOP, TIMBRE, VOICE, average_frames

UNLABELLED = -100
LONGEST = 2400  # frames; a longer song trains as a random excerpt


@dataclass(frozen=True)
class Example:
    frames: np.ndarray  # (T, columns)
    sections: np.ndarray  # (S, 4) start and end in frames, label, group
    singing: np.ndarray  # (T,) whether someone sings, by the annotation

    def targets(self) -> dict[str, np.ndarray]:
        starts, ends, labels, groups = self.sections.T
        time = np.arange(len(self.frames))
        index = np.maximum(np.searchsorted(starts, time + 0.5, side="right") - 1, 0)
        progress = (time + 0.5 - starts[index]) / (ends - starts)[index]
        known = (progress >= 0) & (progress < 1)
        edges = np.r_[starts, ends]
        distance = np.abs(time[:, None] - edges[(edges > 1) & (edges < len(time) - 1)]).min(1, initial=np.inf)
        classes = {"labels": labels[index], "groups": groups[index], "progress": 4 * progress}
        targets = {
            name: np.where(known, values, UNLABELLED).astype(np.int64) for name, values in classes.items()
        }
        return targets | {"boundaries": np.exp(-0.5 * (distance / 1.2) ** 2).astype(np.float32)}


def make_example(song: Song, frames: np.ndarray, labels: list[str]) -> Example:
    groups = list(dict.fromkeys(section.group for section in song.sections))
    rows = [(s.start / HOP, s.end / HOP, labels.index(s.label), groups.index(s.group)) for s in song.sections]
    singing = np.zeros(len(frames), bool)
    for start, end in song.singing:
        singing[round(start / HOP) : round(end / HOP)] = True
    return Example(frames, np.array(rows), singing)


def excerpt(example: Example, rng: np.random.Generator) -> Example:
    if len(example.frames) <= LONGEST:
        return example
    start = rng.integers(len(example.frames) - LONGEST)
    kept = slice(start, start + LONGEST)
    return Example(example.frames[kept], example.sections - [start, start, 0, 0], example.singing[kept])


def augment(example: Example, rng: np.random.Generator) -> Example:
    """Another song that might have been: other sections, tempo, key, noise, and more or fewer cues."""
    if rng.random() < 0.5:
        example = _drop_sections(example, rng)
    example = _stretch(example, rng)
    frames, count = example.frames, len(example.frames)
    if rng.random() < 0.1:  # the last sections go up a key
        start = int(example.sections[int(len(example.sections) * rng.uniform(0.6, 0.95)), 0])
        chroma = frames[start:, CHROMA].reshape(-1, 2, 12)
        frames[start:, CHROMA] = np.roll(chroma, rng.integers(1, 3), 2).reshape(-1, 24)
    frames[:, CHROMA] **= rng.uniform(0.8, 1.25)
    frames[:, CHROMA] *= np.exp(_noise(rng, count, 24, 1) * rng.uniform(0, 0.5) + rng.normal(0, 0.15, 24))
    if frames[:, TIMBRE].any():
        # A rendering repeats to the sample. Players do not, and a verse comes back with other words.
        spread = frames[:, TIMBRE].std(0) * (1 + example.singing[:, None] * rng.random())
        frames[:, TIMBRE] += (
            spread * rng.uniform(0, 0.5) * (_noise(rng, count, 40, 1) + _noise(rng, count, 40, 15) / 2)
        )
        if rng.random() < 0.25:
            frames[:, TIMBRE] = frames[:, VOICE] = 0
    if example.singing.any() and rng.random() < 0.5:
        frames[:, VOICE] = _heard_singing(example, rng)
    return example


def _noise(rng: np.random.Generator, count: int, columns: int, frames: int) -> np.ndarray:
    """Noise of about unit variance that changes every so many frames."""
    coarse = rng.standard_normal((count // frames + 1, columns), np.float32)
    return (
        coarse[:count] if frames == 1 else gaussian_filter1d(coarse.repeat(frames, 0)[:count], frames / 4, 0)
    )


def _heard_singing(example: Example, rng: np.random.Generator) -> np.ndarray:
    """What the voice detector might say of the real recording, which training does not have."""
    count = len(example.frames)
    singing = example.singing & (_noise(rng, count, 1, 4)[:, 0] < rng.uniform(0.6, 1.5))  # breaths
    offsets = np.full(count, rng.uniform(-3.5, -1.5))
    for start, end in example.sections[:, :2].astype(int).clip(0):
        # A first syllable comes early or late, after a pause. A solo can pass for a voice.
        entry = max(0, start + round(rng.normal(-1, 3.5)))
        singing[entry:start] = example.singing[min(start + 5, count - 1)]
        singing[max(0, min(entry, start) - round(rng.exponential(6))) : entry] = False
        offsets[start:end] += rng.normal(0, 0.6) + (rng.random() < 0.08) * rng.uniform(0, 3)
    logits = rng.triangular(1.5, 5, 6.5) * singing + offsets
    logits += sum(_noise(rng, count, 1, frames)[:, 0] for frames in (2, 8)) * rng.uniform(0.4, 1.1)
    return np.tanh(gaussian_filter1d(logits.clip(-4, 4), 0.8) / 2)


def _drop_sections(example: Example, rng: np.random.Generator) -> Example:
    """Cut out one to three neighbouring sections."""
    sections = example.sections
    if len(sections) < 8:
        return example
    first = int(rng.integers(1, len(sections) - 2))
    after = min(first + int(rng.integers(1, 4)), len(sections) - 1)
    start, end = sections[first, 0], sections[after, 0]
    gone = slice(round(start), round(start) + round(end - start))
    later = sections[after:] - np.array([1, 1, 0, 0]) * round(end - start)
    return Example(
        np.delete(example.frames, gone, 0),
        np.vstack([sections[:first], later]),
        np.delete(example.singing, gone),
    )


def _stretch(example: Example, rng: np.random.Generator) -> Example:
    speed, shift = np.exp(rng.uniform(-0.22, 0.22)), rng.random()
    edges = shift + speed * np.arange(max(2, int((len(example.frames) - shift) / speed) + 1))
    sections = example.sections.copy()
    sections[:, :2] = (sections[:, :2] - shift) / speed
    frames = average_frames(example.frames, edges)
    frames[:, CHROMA] = frames[:, CHROMA].clip(0)
    return replace(example, frames=frames, sections=sections, singing=example.singing[edges[:-1].astype(int)])
