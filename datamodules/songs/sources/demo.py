"""A seeded generator of small pop songs, for trying things without a download."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from sonoform.datamodules.songs.corpus import Song, as_section
from sonoform.files import digest, file_digest
from sonoform.results import Span
from sonoform.sections.spectra import RATE

MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
# How loud and busy each part tends to be. Songs stray far from it, so that level alone does not name a part.
ENERGY = {
    "intro": 0.35, "verse A": 0.4, "verse B": 0.5, "verse C": 0.55, "pre-chorus": 0.6,
    "chorus A": 0.85, "chorus B": 0.85, "bridge A": 0.55, "bridge B": 0.45, "ending": 0.4,
}  # fmt: skip


def demo_form(seed: int) -> tuple[list[Span], float]:
    """A song's sections, and the seconds in one of its bars."""
    rng = np.random.default_rng([seed, 0])

    def maybe(part: str, chance: float) -> list[str]:
        return [part] * (rng.random() < chance)

    verse = ["verse A", *maybe("verse A", 0.3), *maybe("verse B", 0.7), *maybe("verse C", 0.25)]
    lift = [*maybe("pre-chorus", 0.4), "chorus A", *maybe("chorus B", 0.4)]
    parts = [
        "intro",
        *maybe("chorus A", 0.2),
        *verse,
        *lift,
        *maybe("bridge A", 0.7),
        *verse[rng.integers(2) :],
    ]
    parts += [*lift, *maybe("bridge B", 0.4), *maybe("chorus A", 0.7), "ending"]
    bars = {part: int(rng.choice([2, 4] if part == "pre-chorus" else [4, 4, 6, 8, 8])) for part in ENERGY}
    bar = 240 / rng.uniform(90, 160)
    times = (np.cumsum([0] + [bars[part] for part in parts]) * bar).tolist()
    return [Span(times[i], times[i + 1], part) for i, part in enumerate(parts)], bar


def demo_audio(seed: int) -> np.ndarray:
    """Mono samples at `RATE`: chords, bass, a tune and drums, played a little differently each time round."""
    spans, bar = demo_form(seed)
    rng, key, eighth = np.random.default_rng([seed, 1]), 48 + seed * 7 % 12, bar / 8
    samples = np.zeros(int(spans[-1].end * RATE), np.float32)
    timbres = rng.random((6, 6)) * rng.uniform(0.3, 0.9, (6, 1)) ** np.arange(6), rng.uniform(1, 7, 6)

    @cache
    def note(timbre: int, degree: int, eighths: int) -> np.ndarray:
        time = np.arange(int(eighths * eighth * RATE), dtype=np.float32) / RATE
        hertz = 440 * 2 ** ((key + 12 * (degree // 7) + MAJOR[degree % 7] - 69) / 12)
        tone = timbres[0][timbre] @ np.sin(
            np.outer(np.arange(1, 7) * 2 * np.pi * hertz, time).astype(np.float32)
        )
        return (
            tone
            / tone.std()
            * np.exp(-timbres[1][timbre] * time)
            * np.minimum(1, 80 * np.minimum(time, time[::-1]))
        )

    def play(sound: np.ndarray, time: float, gain: float) -> None:
        room = samples[int(time * RATE) :][: len(sound)]
        room += gain * rng.uniform(0.7, 1.1) * sound[: len(room)]

    time, noise = np.arange(RATE // 5) / RATE, rng.standard_normal(RATE // 5 + 1)
    kick, snare = (
        3 * np.sin(30 * (1 - np.exp(-25 * time)) + 300 * time) * np.exp(-20 * time),
        noise[1:] * np.exp(-25 * time),
    )
    hat = np.diff(noise) * np.exp(-90 * time)
    for span in spans:
        part = np.random.default_rng([seed, 2, list(ENERGY).index(span.label)])
        energy = ENERGY[span.label] + part.normal(0, 0.15) + rng.normal(0, 0.07)
        chords, tune = part.choice([0, 0, 1, 2, 3, 3, 4, 4, 5, 5], 4), part.integers(-1, 7, (8, 4))
        backing, strums = int(part.integers(2, 6)), int(part.choice([1, 2, 4]))
        lead = 0 if "verse" in span.label or "chorus" in span.label else int(part.integers(1, 6))
        for number in range(round((span.end - span.start) / bar)):
            start, chord = span.start + number * bar, int(chords[number % 4])
            for strum in range(strums):
                for degree in (chord, chord + 2, chord + 4):
                    play(note(backing, degree, 8 // strums), start + strum * bar / strums, 0.2 + 0.4 * energy)
            for beat in range(4):
                now, degree = start + 2 * beat * eighth, int(tune[number, beat] + (rng.random() < 0.15))
                play(note(1, chord - 7, 2), now, 0.7 * (energy > 0.25))
                play(note(lead, 7 + degree + 2 * (energy > 0.7), 2), now, 0.8 * (degree >= 0))
                play(snare if beat % 2 else kick, now, energy * (energy > 0.3))
                play(hat, now + eighth, 0.4 * energy * (energy > 0.55))
    samples += rng.uniform(0.005, 0.05) * rng.standard_normal(len(samples), np.float32)
    return samples * (0.9 / np.abs(samples).max())


def _blocks(seed: int) -> list[np.ndarray]:
    return [demo_audio(seed)]


def read_demo(count: int, labels: Sequence[str]) -> list[Song]:
    generator, songs = file_digest(Path(__file__)), []
    for seed in range(count):
        name, spans = f"demo-{seed:03}", demo_form(seed)[0]
        sections = tuple(as_section(span, labels, sung=span.label != "bridge A") for span in spans)
        content = digest(generator, seed)
        songs.append(Song(name, "demo", f"band {seed // 2}", name, content, partial(_blocks, seed), sections))
    return songs
