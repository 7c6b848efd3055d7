"""A formant synthesiser that sings nonsense, so that a voice detector can be trained without recordings.

A *score* has a row of targets for every step of 5 ms, which a performance follows loosely. A seed must keep
giving the same singer, so the order in which random numbers are drawn matters.
"""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import butter, oaconvolve, sosfilt

from sonoform.inference.kernels import kernel
from sonoform.sections.spectra import RATE

STEP = 80  # samples between changes of pitch and formants
STEPS_A_SECOND = RATE // STEP

# The first three formants, in Hz.
VOWELS = np.array(
    [[280, 2250, 2950], [400, 2000, 2600], [540, 1800, 2500], [680, 1700, 2400], [730, 1150, 2500],
     [620, 1200, 2450], [560, 880, 2450], [430, 1000, 2300], [310, 850, 2250], [490, 1350, 1750]]
)  # fmt: skip
RESTING_VOWEL = VOWELS[5]
SONORANTS = np.array(
    [[260, 1000, 2200], [280, 1600, 2600], [360, 1200, 2800], [300, 650, 2200], [330, 1150, 1550]]
)
UPPER_FORMANTS = (3400, 4400, 5500)
BANDWIDTHS = np.array([90, 110, 170, 250, 350, 500])  # Hz, of all six
SCALE = np.array([-5, -3, -1, 0, 2, 4, 5, 7, 9])  # semitones from the tonic
TONIC = 3  # its place in SCALE

# The columns of a score.
PITCH = 0  # semitones from the tonic
FORMANTS = slice(1, 4)  # Hz
VOICING = 4  # this and the next two are amounts from 0 to 1
HISS = 5
VIBRATO = 6
COLUMNS = 7

LONGEST_SYLLABLE = 2  # seconds
SPOKEN_CHANCE = 0.15
PHRASE_END_CHANCE = 0.12
MELISMA_CHANCE = 0.25


def sing(rng: np.random.Generator, seconds: int, human: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Make up a singer, a tune and a room.

    Args:
        rng: Draws all of them.
        seconds: How long to sing.
        human: If False, an instrument plays the tune: fixed formants, and no consonants.

    Returns:
        (seconds * RATE,) float32 samples of any level, and for each 5 ms whether a phrase is being sung.
    """
    score = _compose(rng, seconds * STEPS_A_SECOND)
    if human:
        singing = maximum_filter1d(score[:, VOICING] > 0, STEPS_A_SECOND // 5)
    else:
        singing = np.zeros(len(score), bool)
        score[:, FORMANTS] = np.sort(rng.uniform(400, 3000, 3))
        score[:, HISS] = 0

    tonic = rng.uniform(48, 69)  # as a MIDI note
    tuned = rng.random() < (0.25 if human else 0.7)  # by Auto-Tune, or by keys
    samples = _perform(rng, score, tonic, human, tuned)
    for _ in range(rng.choice([0, 0, 0, 1, 2])):  # doubled and harmony voices
        gain = rng.uniform(0.3, 0.9)
        interval = rng.choice([0, 0, 3, 4, -5])
        samples += gain * _perform(rng, score, tonic + interval, human, tuned)
    return _reverberate(rng, samples).astype(np.float32), singing


def _compose(rng: np.random.Generator, steps: int) -> np.ndarray:
    """A (steps, COLUMNS) score: phrases of syllables, each a consonant and a gliding vowel."""
    score = np.zeros((steps + LONGEST_SYLLABLE * STEPS_A_SECOND, COLUMNS))  # with room for the last to end
    score[:, FORMANTS] = RESTING_VOWEL
    pace = rng.uniform(0.16, 0.45)  # seconds in a usual syllable
    spoken = rng.random() < SPOKEN_CHANCE
    degree = TONIC
    now = int(rng.uniform(0, 1) * STEPS_A_SECOND)
    while now < steps:
        ends_phrase = rng.random() < PHRASE_END_CHANCE
        beats = rng.choice([2, 3, 5] if ends_phrase else [0.6, 1, 1, 1, 2])
        length = int(min(pace * beats, LONGEST_SYLLABLE) * STEPS_A_SECOND)
        leap = rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2])
        degree = int(np.clip(degree + leap, 0, len(SCALE) - 1))
        score[now:, PITCH] = SCALE[degree] + rng.normal(0, 0.15)  # it holds through any pause that follows

        syllable = score[now : now + length]
        _bend_pitch(rng, syllable, spoken)
        _write_vowel(rng, syllable)
        _write_consonant(rng, syllable)
        now += length
        if ends_phrase:
            pause = rng.choice([0.3, 0.6, 1.5, 4, 7]) * rng.uniform(0.7, 1.3)
            now += int(pause * STEPS_A_SECOND)
    return score[:steps]


def _bend_pitch(rng: np.random.Generator, syllable: np.ndarray, spoken: bool) -> None:
    """Scoop into the note. Then speech drifts, and song may move on to a second note."""
    length = len(syllable)
    scoop = rng.normal(-0.7, 1)
    syllable[:, PITCH] += scoop * np.exp(-np.arange(length) / rng.uniform(5, 20))
    if spoken:
        syllable[:, PITCH] = syllable[:, PITCH] / 3 + rng.normal(-1, 2) * np.linspace(0, 1, length)
    elif rng.random() < MELISMA_CHANCE:
        turn = int(length * rng.uniform(0.4, 0.8))
        syllable[turn:, PITCH] += rng.choice([-3, -2, -1, 1, 2])


def _write_vowel(rng: np.random.Generator, syllable: np.ndarray) -> None:
    """One vowel that glides towards another as it fades, with vibrato once it has been held."""
    glide = np.linspace(0, 1, len(syllable)) ** 2
    first, second = VOWELS[rng.integers(len(VOWELS), size=2)] * rng.normal(1, 0.05, (2, 3))
    syllable[:, FORMANTS] = first + (second - first) * glide[:, None] * rng.random()
    loudness = rng.uniform(0.6, 1)
    fade = rng.uniform(0, 0.6)
    syllable[:, VOICING] = loudness * (1 - fade * glide)
    seconds = np.arange(len(syllable)) / STEPS_A_SECOND
    syllable[:, VIBRATO] = np.clip(4 * seconds - 0.7, 0, 1)


def _write_consonant(rng: np.random.Generator, syllable: np.ndarray) -> None:
    """Turn the start of a syllable into a sonorant, a plosive or a fricative."""
    consonant = syllable[: min(rng.integers(8, 24), len(syllable) // 2)]
    kind = rng.random()
    consonant[:, FORMANTS] = SONORANTS[rng.integers(len(SONORANTS))]
    hiss = rng.uniform(0.2, 1)
    if kind < 0.5:  # a sonorant, such as m or l
        consonant[:, VOICING] *= 0.5
    elif kind < 0.75:  # a plosive: a closure, then a burst
        consonant[:, VOICING] *= 0.05
        consonant[-3:, HISS] = hiss
    else:  # a fricative
        consonant[:, VOICING] *= 0.05
        consonant[:, HISS] = hiss


def _perform(
    rng: np.random.Generator, score: np.ndarray, tonic: float, human: bool, tuned: bool
) -> np.ndarray:
    """One voice's samples: a pulse train through moving formants, and hiss."""
    steps = len(score)
    hertz = _intone(rng, score, tonic, tuned)

    moving = gaussian_filter1d(score[:, FORMANTS], rng.uniform(3, 6), axis=0)
    formants = np.hstack([moving, np.tile(UPPER_FORMANTS, (steps, 1))])
    formants *= rng.uniform(0.92, 1.08) * (1 + (tonic - 52) / 90)  # a higher voice has a shorter tract
    if human:  # singers open up so that the first formant stays above the note
        formants[:, 0] = np.maximum(formants[:, 0], hertz)

    source = _glottal_source(rng, _per_sample(hertz))
    _resonate(source, formants, BANDWIDTHS * rng.uniform(0.8, 1.8))
    # The formants change the level, which is the score's to set.
    level = np.sqrt(gaussian_filter1d(np.square(source).reshape(steps, STEP).mean(1), 8))
    voiced = source * _per_sample(gaussian_filter1d(score[:, VOICING], 2.5) / level)

    high_pass = butter(2, rng.uniform(2000, 5000), "highpass", fs=RATE, output="sos")
    hiss = sosfilt(high_pass, rng.standard_normal(len(source))) * _per_sample(score[:, HISS])
    return voiced + hiss * rng.uniform(0.1, 0.7)


def _intone(rng: np.random.Generator, score: np.ndarray, tonic: float, tuned: bool) -> np.ndarray:
    """The pitch at each step in Hz, with glides, vibrato and unsteadiness."""
    steps = len(score)
    vibrato_rate = rng.uniform(4.5, 6.5) + 0.4 * _drift(rng, steps, 0.3)
    vibrato = np.sin(2 * np.pi * np.cumsum(vibrato_rate) / STEPS_A_SECOND)

    glide = 0.5 if tuned else rng.uniform(2, 7)  # steps
    notes = gaussian_filter1d(score[:, PITCH], glide) + tonic
    if tuned:
        notes = 0.85 * notes.round() + 0.15 * notes
    notes += rng.uniform(0, 0.8) ** 2 * vibrato * score[:, VIBRATO]

    unsteadiness = rng.uniform(0.04, 0.22)  # semitones
    if tuned:
        unsteadiness /= 6
    notes += unsteadiness * (_drift(rng, steps, 0.05) + 0.5 * _drift(rng, steps, 0.01))
    return 440 * 2 ** ((notes - 69) / 12)


def _glottal_source(rng: np.random.Generator, hertz: np.ndarray) -> np.ndarray:
    """A band-limited pulse train with a falling spectrum, and some breath."""
    half_phase = np.pi * np.cumsum(hertz) / RATE
    harmonics = np.floor(0.47 * RATE / hertz)  # all that lie safely under the Nyquist frequency
    pulses = np.sin((2 * harmonics + 1) * half_phase) / (np.sin(half_phase) + 1e-12) - 1
    low_pass = butter(1, rng.uniform(100, 900), fs=RATE, output="sos")
    source = sosfilt(low_pass, pulses)
    breath = source.std() * rng.uniform(0.01, 0.15)
    return source + breath * rng.standard_normal(len(source))


@kernel
def _resonate(source: np.ndarray, formants: np.ndarray, bandwidths: np.ndarray) -> None:
    """Pass `source`, in place, through a two-pole resonator for each column of (steps, formants) in Hz."""
    for formant in range(len(bandwidths)):
        radius = math.exp(-math.pi * bandwidths[formant] / RATE)
        last = 0.0
        before_last = 0.0
        for step in range(len(formants)):
            feedback = 2 * radius * math.cos(2 * math.pi * formants[step, formant] / RATE)
            gain = 1 - feedback + radius**2
            for i in range(step * STEP, (step + 1) * STEP):
                source[i] = gain * source[i] + feedback * last - radius**2 * before_last
                before_last = last
                last = source[i]


def _reverberate(rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    noise = rng.standard_normal(RATE)
    echoes = noise * np.exp(-np.arange(RATE) / (RATE * rng.uniform(0.05, 0.3)))
    response = echoes / np.linalg.norm(echoes) * rng.uniform(0.05, 0.6)
    response[0] = 1  # the direct sound
    return oaconvolve(samples, response)[: len(samples)]


def _drift(rng: np.random.Generator, steps: int, seconds: float) -> np.ndarray:
    """Noise of unit variance, smoothed over about so many seconds."""
    noise = gaussian_filter1d(rng.standard_normal(steps), seconds * STEPS_A_SECOND)
    return noise / noise.std()


def _per_sample(values: np.ndarray) -> np.ndarray:
    """Interpolate a value for each step to one for each sample."""
    steps = len(values)
    return np.interp(np.arange(steps * STEP) / STEP, np.arange(steps), values)
