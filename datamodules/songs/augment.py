"""A song as frames and targets for training, and the ways in which training varies it.

A seed must keep giving the same songs, so the order in which random numbers are drawn matters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sonoform.datamodules.songs.corpus import Song
from sonoform.sections.features.form import CHROMA, PITCH_CLASSES, REGISTERS, TIMBRE, VOICE
from sonoform.sections.features.frames import HOP, average_frames
from sonoform.sections.networks import PROGRESS_CLASSES

UNLABELLED = -100
LONGEST = 2400  # frames; a longer song trains as a random excerpt
BOUNDARY_WIDTH = 1.2  # frames: the standard deviation of the bump that marks a boundary

# How often each variation is made.
CUT_CHANCE = 0.5
TRIM_CHANCE = 0.1  # for the start, and for the end
KEY_CHANGE_CHANCE = 0.1
CHROMA_ONLY_CHANCE = 0.25
SIMULATED_VOICE_CHANCE = 0.6
PAUSE_CHANCE = 0.6  # that the singer stops before a section
SOLO_CHANCE = 0.08  # that an instrument passes for a voice through a section

MIN_TO_CUT = 8  # sections; a song with fewer keeps them all
MAX_STRETCH = 0.22  # in natural log of the tempo: 25% faster or 20% slower


@dataclass(frozen=True)
class Example:
    """One song of T frames and S sections."""

    frames: np.ndarray  # (T, columns)
    sections: np.ndarray  # (S, 4) start and end in frames, label, group
    singing: np.ndarray  # (T,) whether someone sings, by the annotation

    def targets(self) -> dict[str, np.ndarray]:
        """Compute the targets of each frame.

        Returns:
            (T,) arrays. `labels`, `groups` and `progress` are classes, or `UNLABELLED` outside every section.
            `boundaries` is 1 at a boundary inside the song, and falls off around it.
        """
        starts, ends, labels, groups = self.sections.T
        count = len(self.frames)
        time = np.arange(count)
        centres = time + 0.5
        section = np.maximum(np.searchsorted(starts, centres, side="right") - 1, 0)
        progress = (centres - starts[section]) / (ends - starts)[section]
        annotated = (progress >= 0) & (progress < 1)

        def classes(values: np.ndarray) -> np.ndarray:
            return np.where(annotated, values, UNLABELLED).astype(np.int64)

        edges = np.concatenate([starts, ends])
        inner_edges = edges[(edges > 1) & (edges < count - 1)]
        distance = np.abs(time[:, None] - inner_edges).min(1, initial=np.inf)
        return {
            "labels": classes(labels[section]),
            "groups": classes(groups[section]),
            "progress": classes(PROGRESS_CLASSES * progress),
            "boundaries": np.exp(-0.5 * (distance / BOUNDARY_WIDTH) ** 2).astype(np.float32),
        }


def make_example(song: Song, frames: np.ndarray, labels: list[str]) -> Example:
    """Put a song's annotation on its frames.

    Args:
        song: The annotated song.
        frames: (T, columns), a frame every `HOP` seconds.
        labels: The label set, which holds all of the song's labels.

    Returns:
        The example. Groups are numbered as they appear.
    """
    groups = list(dict.fromkeys(section.group for section in song.sections))
    rows = [
        (section.start / HOP, section.end / HOP, labels.index(section.label), groups.index(section.group))
        for section in song.sections
    ]
    singing = np.zeros(len(frames), bool)
    for start, end in song.singing:
        singing[round(start / HOP) : round(end / HOP)] = True
    return Example(frames, np.array(rows), singing)


def excerpt(example: Example, rng: np.random.Generator) -> Example:
    """Cut a long song down.

    Args:
        example: The song.
        rng: Draws where the excerpt starts.

    Returns:
        `LONGEST` frames of it, or all if it has no more.
    """
    if len(example.frames) <= LONGEST:
        return example
    start = int(rng.integers(len(example.frames) - LONGEST))
    kept = slice(start, start + LONGEST)
    return Example(example.frames[kept], _earlier(example.sections, start), example.singing[kept])


def vary_form(example: Example, rng: np.random.Generator) -> Example:
    """Vary a song with the frames of any front end, leaving its columns as they are.

    Args:
        example: The song. It is left as it is.
        rng: Draws the variation.

    Returns:
        The song, perhaps without a few of its sections.
    """
    return _drop_sections(example, rng) if rng.random() < CUT_CHANCE else example


def augment(example: Example, rng: np.random.Generator) -> Example:
    """Augment a song: drop sections, change tempo and key, add noise, and withhold timbre or singing.

    Args:
        example: A song with the frames of the "form" front end. It is left as it is.
        rng: Draws the variations.

    Returns:
        The new song.
    """
    example = vary_form(example, rng)
    example = _trim_ends(example, rng)
    example = _stretch(example, rng)  # always a copy, which the rest changes in place
    if rng.random() < KEY_CHANGE_CHANCE:
        _raise_key(example, rng)
    _blur_chroma(example, rng)

    frames = example.frames
    if frames[:, TIMBRE].any():
        _blur_timbre(example, rng)
        if rng.random() < CHROMA_ONLY_CHANCE:
            frames[:, TIMBRE] = 0
            frames[:, VOICE] = 0
    if example.singing.any() and rng.random() < SIMULATED_VOICE_CHANCE:
        frames[:, VOICE] = _simulate_detector(example, rng)
    return example


def _earlier(sections: np.ndarray, frames: float) -> np.ndarray:
    """A copy of `sections` whose times are so many frames earlier."""
    moved = sections.copy()
    moved[:, :2] -= frames
    return moved


def _drop_sections(example: Example, rng: np.random.Generator) -> Example:
    """Cut out one to three neighbouring sections, but never the first or the last."""
    sections = example.sections
    if len(sections) < MIN_TO_CUT:
        return example
    first = int(rng.integers(1, len(sections) - 2))
    after = min(first + int(rng.integers(1, 4)), len(sections) - 1)
    start = round(sections[first, 0])
    length = round(sections[after, 0] - sections[first, 0])
    gone = slice(start, start + length)
    return Example(
        np.delete(example.frames, gone, axis=0),
        np.vstack([sections[:first], _earlier(sections[after:], length)]),
        np.delete(example.singing, gone),
    )


def _trim_ends(example: Example, rng: np.random.Generator) -> Example:
    """Now and then drop one or two sections at either end: not every song has an intro, or fades out."""
    sections = example.sections
    if len(sections) < MIN_TO_CUT:
        return example
    counts = rng.integers(1, 3, size=2)
    is_trimmed = rng.random(2) < TRIM_CHANCE
    leading, trailing = np.where(is_trimmed, counts, 0)
    start = round(sections[leading, 0]) if leading else 0
    end = round(sections[-trailing, 0]) if trailing else len(example.frames)
    kept = sections[leading : len(sections) - trailing]
    return Example(example.frames[start:end], _earlier(kept, start), example.singing[start:end])


def _stretch(example: Example, rng: np.random.Generator) -> Example:
    """Change the tempo, and move the grid of frames by up to one."""
    speed = np.exp(rng.uniform(-MAX_STRETCH, MAX_STRETCH))
    shift = rng.random()
    count = max(1, int((len(example.frames) - shift) / speed))
    edges = shift + speed * np.arange(count + 1)
    frames = average_frames(example.frames, edges)
    frames[:, CHROMA] = frames[:, CHROMA].clip(0)  # rounding may make it slightly negative
    sections = _earlier(example.sections, shift)
    sections[:, :2] /= speed
    return Example(frames, sections, example.singing[edges[:-1].astype(int)])


def _raise_key(example: Example, rng: np.random.Generator) -> None:
    """Transpose the last sections up by one or two semitones."""
    first = int(len(example.sections) * rng.uniform(0.6, 0.95))
    start = int(example.sections[first, 0])
    chroma = example.frames[start:, CHROMA]
    raised = np.roll(chroma.reshape(-1, REGISTERS, PITCH_CLASSES), rng.integers(1, 3), axis=2)
    chroma[:] = raised.reshape(chroma.shape)


def _blur_chroma(example: Example, rng: np.random.Generator) -> None:
    """Change the chroma's contrast, and multiply it by noise and by a gain for each pitch class."""
    chroma = example.frames[:, CHROMA]
    chroma **= rng.uniform(0.8, 1.25)
    noise = _noise(rng, chroma.shape, span=1) * rng.uniform(0, 0.5)
    gains = rng.normal(0, 0.15, chroma.shape[1])
    chroma *= np.exp(noise + gains)


def _blur_timbre(example: Example, rng: np.random.Generator) -> None:
    """Add noise to the timbre, since a rendering repeats exactly and a real performance does not."""
    timbre = example.frames[:, TIMBRE]
    more_while_singing = np.where(example.singing[:, None], 1 + rng.random(), 1)
    amount = timbre.std(0) * more_while_singing * rng.uniform(0, 0.5)
    fast = _noise(rng, timbre.shape, span=1)
    slow = _noise(rng, timbre.shape, span=15)
    timbre += amount * (fast + slow / 2)


def _simulate_detector(example: Example, rng: np.random.Generator) -> np.ndarray:
    """(T,) from -1 to 1: a simulated output of the voice detector, from the annotated singing."""
    count = len(example.frames)
    breaths = _noise(rng, (count,), span=4) >= rng.uniform(0.6, 1.5)
    # The detector smooths over short pauses, so they are only dips. 1 is singing, and 0 nobody.
    singing = example.singing * np.where(breaths, rng.random(), 1)
    offsets = np.full(count, rng.uniform(-4.2, -2))  # the logit where nobody sings
    for start, end in example.sections[:, :2].astype(int).clip(0):
        # A first syllable comes early or late, often after a pause.
        entry = max(0, start + round(rng.normal(-1, 3.5)))
        is_sung = example.singing[min(start + 5, count - 1)]  # a second into the section
        singing[entry:start] = is_sung
        pause_start = max(0, min(entry, start) - round(rng.exponential(6)))
        if rng.random() < PAUSE_CHANCE:
            singing[pause_start:entry] *= rng.random()

        offset = rng.normal(0, 0.6)
        has_solo = rng.random() < SOLO_CHANCE
        solo_strength = rng.uniform(0, 3)
        if has_solo:
            offset += solo_strength
        offsets[start:end] += offset

    voice_strength = rng.triangular(2.5, 6.3, 7.5)
    logits = offsets + voice_strength * singing
    noise = _noise(rng, (count,), span=2) + _noise(rng, (count,), span=8)
    logits += noise * rng.uniform(0.4, 1.1)
    return np.tanh(gaussian_filter1d(logits.clip(-4, 4), 0.8) / 2)  # 2 * sigmoid - 1


def _noise(rng: np.random.Generator, shape: tuple[int, ...], span: int) -> np.ndarray:
    """Noise of about unit variance that changes every `span` frames. Frames are the first axis."""
    count, *columns = shape
    coarse = rng.standard_normal((count // span + 1, *columns), np.float32)
    if span == 1:
        return coarse[:count]
    return gaussian_filter1d(coarse.repeat(span, axis=0)[:count], span / 4, axis=0)
