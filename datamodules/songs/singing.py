"""A formant synthesiser that sings nonsense, so that a voice detector can be trained without recordings."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import butter, oaconvolve, sosfilt

from sonoform.inference.kernels import kernel
from sonoform.sections.spectra import RATE

STEP = 80  # samples between changes of pitch and formants
STEPS_A_SECOND = RATE // STEP
VOWELS = np.array(
    [[280, 2250, 2950], [400, 2000, 2600], [540, 1800, 2500], [680, 1700, 2400], [730, 1150, 2500],
     [620, 1200, 2450], [560, 880, 2450], [430, 1000, 2300], [310, 850, 2250], [490, 1350, 1750]]
)  # fmt: skip
SONORANTS = np.array(
    [[260, 1000, 2200], [280, 1600, 2600], [360, 1200, 2800], [300, 650, 2200], [330, 1150, 1550]]
)
SCALE = np.array([-5, -3, -1, 0, 2, 4, 5, 7, 9])
PITCH, FORMANTS, VOICING, HISS, VIBRATO = 0, slice(1, 4), 4, 5, 6


def _drift(rng: np.random.Generator, steps: int, seconds: float) -> np.ndarray:
    noise = gaussian_filter1d(rng.standard_normal(steps), seconds * STEPS_A_SECOND)
    return noise / noise.std()


def _score(rng: np.random.Generator, steps: int) -> np.ndarray:
    """Targets for each step: phrases of syllables, each a consonant and a gliding vowel."""
    score = np.zeros((steps + 4 * STEPS_A_SECOND, 7))
    score[:, FORMANTS] = VOWELS[5]
    pace, spoken, degree = rng.uniform(0.16, 0.45), rng.random() < 0.15, 3
    now = int(rng.uniform(0, 1) * STEPS_A_SECOND)
    while now < steps:
        ends_phrase = rng.random() < 0.12
        length = int(
            min(pace * rng.choice([2, 3, 5] if ends_phrase else [0.6, 1, 1, 1, 2]), 2) * STEPS_A_SECOND
        )
        syllable, ramp = score[now : now + length], np.linspace(0, 1, length)
        degree = int(np.clip(degree + rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2]), 0, len(SCALE) - 1))
        score[now:, PITCH] = SCALE[degree] + rng.normal(0, 0.15)
        syllable[:, PITCH] += rng.normal(-0.7, 1) * np.exp(-np.arange(length) / rng.uniform(5, 20))
        if spoken:
            syllable[:, PITCH] = syllable[:, PITCH] / 3 + rng.normal(-1, 2) * ramp
        elif rng.random() < 0.25:
            syllable[int(length * rng.uniform(0.4, 0.8)) :, PITCH] += rng.choice([-3, -2, -1, 1, 2])
        first, second = VOWELS[rng.integers(len(VOWELS), size=2)] * rng.normal(1, 0.05, (2, 3))
        syllable[:, FORMANTS] = first + (second - first) * (ramp[:, None] ** 2) * rng.random()
        syllable[:, VOICING] = rng.uniform(0.6, 1) * (1 - rng.uniform(0, 0.6) * ramp**2)
        syllable[:, VIBRATO] = np.clip(np.arange(length) / STEPS_A_SECOND * 4 - 0.7, 0, 1)
        consonant, kind = syllable[: min(rng.integers(8, 24), length // 2)], rng.random()
        consonant[:, FORMANTS] = SONORANTS[rng.integers(len(SONORANTS))]
        consonant[:, VOICING] *= 0.5 if kind < 0.5 else 0.05
        consonant[-3 if kind < 0.75 else 0 :, HISS] = (kind >= 0.5) * rng.uniform(0.2, 1)
        now += length
        if ends_phrase:
            now += int(rng.choice([0.3, 0.6, 1.5, 4, 7]) * rng.uniform(0.7, 1.3) * STEPS_A_SECOND)
    return score[:steps]


@kernel
def _resonate(source: np.ndarray, formants: np.ndarray, bandwidths: np.ndarray) -> None:
    """Pass `source`, in place, through one moving two-pole resonator for each formant."""
    for formant in range(len(bandwidths)):
        radius = math.exp(-math.pi * bandwidths[formant] / RATE)
        last = before = 0.0
        for step in range(len(formants)):
            feedback = 2 * radius * math.cos(2 * math.pi * formants[step, formant] / RATE)
            gain = 1 - feedback + radius**2
            for i in range(step * STEP, (step + 1) * STEP):
                source[i] = gain * source[i] + feedback * last - radius**2 * before
                last, before = source[i], last


def _perform(
    rng: np.random.Generator, score: np.ndarray, register: float, human: bool, tuned: bool
) -> np.ndarray:
    steps = len(score)
    wobble = np.sin(
        2 * np.pi * np.cumsum(rng.uniform(4.5, 6.5) + 0.4 * _drift(rng, steps, 0.3)) / STEPS_A_SECOND
    )
    pitch = gaussian_filter1d(score[:, PITCH], 0.5 if tuned else rng.uniform(2, 7)) + register
    pitch = 0.85 * pitch.round() + 0.15 * pitch if tuned else pitch
    pitch += rng.uniform(0, 0.8) ** 2 * wobble * score[:, VIBRATO]
    pitch += (
        rng.uniform(0.04, 0.22)
        / (1 + 5 * tuned)
        * (_drift(rng, steps, 0.05) + 0.5 * _drift(rng, steps, 0.01))
    )
    hertz = 440 * 2 ** ((pitch - 69) / 12)
    formants = np.c_[
        gaussian_filter1d(score[:, FORMANTS], rng.uniform(3, 6), axis=0), [[3400, 4400, 5500]] * steps
    ]
    formants *= rng.uniform(0.92, 1.08) * (1 + (register - 52) / 90)
    formants[:, 0] = np.maximum(formants[:, 0], hertz * human)

    def smooth(values: np.ndarray) -> np.ndarray:
        return np.interp(np.arange(steps * STEP) / STEP, np.arange(steps), values)

    frequency = smooth(hertz)
    phase, harmonics = np.pi * np.cumsum(frequency) / RATE, 2 * np.floor(0.47 * RATE / frequency) + 1
    pulses = np.sin(harmonics * phase) / (np.sin(phase) + 1e-12) - 1  # a band-limited pulse train
    source = sosfilt(butter(1, rng.uniform(100, 900), fs=RATE, output="sos"), pulses)
    source += source.std() * rng.uniform(0.01, 0.15) * rng.standard_normal(len(source))
    _resonate(source, formants, np.array([90, 110, 170, 250, 350, 500]) * rng.uniform(0.8, 1.8))
    level = np.sqrt(gaussian_filter1d(np.square(source).reshape(steps, STEP).mean(1), 8))
    voiced = source * smooth(gaussian_filter1d(score[:, VOICING], 2.5) / level)
    band = butter(2, rng.uniform(2000, 5000), "highpass", fs=RATE, output="sos")
    return voiced + sosfilt(band, rng.standard_normal(len(source))) * smooth(score[:, HISS]) * rng.uniform(
        0.1, 0.7
    )


def sing(rng: np.random.Generator, seconds: int, human: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Samples, and for each 5 ms whether a phrase is sung. If not `human`, an instrument plays instead."""
    score = _score(rng, seconds * STEPS_A_SECOND)
    singing = maximum_filter1d(score[:, VOICING] > 0, STEPS_A_SECOND // 5) & human
    if not human:
        score[:, FORMANTS], score[:, HISS] = np.sort(rng.uniform(400, 3000, 3)), 0
    register, tuned = rng.uniform(48, 69), rng.random() < (0.25 if human else 0.7)  # by keys, or by Auto-Tune
    samples = _perform(rng, score, register, human, tuned)
    for _ in range(rng.choice([0, 0, 0, 1, 2])):  # doubled and harmony voices
        samples += rng.uniform(0.3, 0.9) * _perform(
            rng, score, register + rng.choice([0, 0, 3, 4, -5]), human, tuned
        )
    tail = rng.standard_normal(RATE) * np.exp(-np.arange(RATE) / (RATE * rng.uniform(0.05, 0.3)))
    room = tail / np.linalg.norm(tail) * rng.uniform(0.05, 0.6)
    room[0] = 1
    return oaconvolve(samples, room)[: len(samples)].astype(np.float32), singing
