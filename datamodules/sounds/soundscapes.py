"""Synthetic soundscapes for training the detector: sequences of sounds, and sounds over a background."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sonoform.captions import RATE, UNKNOWN
from sonoform.datamodules.augment import waveform
from sonoform.datamodules.augment.waveform import at_unit_power, gain
from sonoform.datamodules.sounds import clip_sampling, effects
from sonoform.datamodules.sounds.clip_sampling import STEP, ClassBalancedSampler, Source
from sonoform.datamodules.sounds.mixtures import AUDIBLE, Sound
from sonoform.results import Span

MASKED = 8.0  # dB under a background at which a sound is no longer labelled
LONGEST_PAUSE = 2.0  # seconds; a clip with a longer one is two events
STEADY_DEPTH = 12.0  # dB between the loud and the quiet half seconds of a clip that can be a background
AMBIENCE_DEPTH = 30.0  # the same for birds, waves and the like
AMBIENCE_WEIGHT = 2.5  # of such a class among the backgrounds; any other has at most 1
STEADY_DISCOUNT = 0.35  # a steady class is drawn this much less as a foreground, since it is a background too
GAP_CHANCES = (0.7, 0.12, 0.13, 0.05)  # in a sequence: of a short gap, none, a long one, and an overlap
MEASURED_ROOMS = 0.8  # of all rooms, where there are any

# Of `DistillationSoundscapes`. Levels are in dB over the first source, and the rest are mostly probabilities.
SOURCE_COUNTS = (0.42, 0.4, 0.18)  # of 1, 2 and 3 sources
SOURCE_LEVELS = 14.0  # the most by which a further source is fainter
MILD_SEMITONES = 4.0
DISTORTED = 0.35  # a source is transposed so far that it loses its label
DISTORTED_SEMITONES = 9.0
SYNTHESIZED = 0.05  # a source is a random harmonic sound, such as engines, horns and sirens make
GLIDING = 0.4  # such a source also changes speed and level as it goes
LOOPED = 0.6
REPEATED = 0.5
MEAN_PAUSE = 0.4  # seconds between repeats
WITH_SPEECH = 0.3
SPEECH_LEVELS = (-8.0, 14.0)
WITH_ROOM = 0.35
WITH_WIND = 0.07
WIND_LEVELS = (-15.0, 8.0)
WITH_AMBIENCE = 0.65
AMBIENCE_LEVELS = (-38.0, -8.0)


class _Foreground(NamedTuple):
    """How foreground sounds are placed over one kind of background."""

    counts: tuple[float, ...]  # how often there are 0, 1, 2, ... sounds
    snr: tuple[float, float]  # the least and the most dB by which they are over it
    rooms: int  # a factor on the chance of a room


OVER_A_CLASS = _Foreground((0.12, 0.4, 0.33, 0.15), (0, 18), 1)
OVER_AMBIENCE = _Foreground((0.08, 0.25, 0.35, 0.32), (3, 32), 2)


class Soundscape(NamedTuple):
    """A recording and its annotation.

    Attributes:
        samples: (samples,) mono at `RATE`.
        events: One may start before the recording, and end after it.
        has_real_background: Whether it has a recorded ambience, whose sounds are not labelled.
        has_unlabelled_audio: Whether its main sounds may be unlabelled too, so that a teacher must label it.
    """

    samples: np.ndarray
    events: list[Span]
    has_real_background: bool = False
    has_unlabelled_audio: bool = False


@dataclass(frozen=True)
class Recipe:
    """The probability of each feature of a soundscape. Saved configs use these names.

    Args:
        row: Sounds follow one another over silence, as in an edited file. Otherwise they have a background.
        noisy_row: Such a sequence has faint room tone under it.
        named_bed: The background is a steady class, such as rain, and not an unlabelled ambience.
        second_bed: It has a second steady class in it.
        bed_over_background: It has an ambience under it.
        drifting: Its level wanders.
        real_background: An ambience is a recorded one, where there are any, and not generated room tone.
        rumble: An ambience becomes a building's rumble, which would otherwise be taken for thunder.
        muffled: The mixture keeps little but its bass.
        edges: The recording starts inside the window and, independently, ends inside it.
        call: A clip of a class that is not steady is cut down to one call.
        varied: A clip is transposed and equalised.
        semitones: The largest transposition is 1.5 times this.
        narrow: A clip is low-passed and, independently, high-passed. So is the mixture, about as often.
        room: The sounds are reverberated.
        saturated: The mixture is clipped.
        compressed: It goes through MP3 or Opus.
        crowd: Many clips of the first of these classes at once are the second.
        ambiences: What real recordings most often have behind them, and so the likeliest backgrounds.
        outdoors: What a recorded background may hold without a label.
    """

    row: float = 0.33
    noisy_row: float = 0.3
    named_bed: float = 0.67
    second_bed: float = 0.15
    bed_over_background: float = 0.25
    drifting: float = 0.3
    real_background: float = 0.55
    rumble: float = 0.3
    muffled: float = 0.08
    edges: float = 0.25
    call: float = 0.15
    varied: float = 0.75
    semitones: float = 3.0
    narrow: float = 0.12
    room: float = 0.25
    saturated: float = 0.08
    compressed: float = 0.04
    crowd: tuple[str, str] = ("speech", "crowd")
    ambiences: tuple[str, ...] = (
        *("rain", "wind", "stream", "sea_waves", "thunderstorm", "crackling_fire", "crickets"),
        *("chirping_birds", "crowd", "traffic", "train", "fan", "music", "speech"),
    )
    outdoors: tuple[str, ...] = (
        *("chirping_birds", "crow", "owl", "seagull", "crickets", "insects", "frog"),
        *("wind", "rain", "stream", "traffic", "fan", "air_conditioner"),
    )


@dataclass
class _Mix:
    """The samples and events of a soundscape while it is being mixed."""

    samples: np.ndarray
    events: list[Span] = field(default_factory=list)

    def add(self, excerpt: np.ndarray, label: str, at: int, floor: float = 0.0) -> None:
        """Mix `excerpt` in from sample `at`. It is an event wherever its power is over `floor`."""
        first = max(at, 0)
        last = min(at + len(excerpt), len(self.samples))
        if last <= first:
            return
        self.samples[first:last] += excerpt[first - at : last - at]
        level = clip_sampling.step_powers(excerpt)
        threshold = np.clip(floor, level.max() * 10 ** (-AUDIBLE / 10), level.max() / 30)
        audible = np.flatnonzero(level >= threshold)
        pauses = np.flatnonzero(np.diff(audible) > LONGEST_PAUSE * RATE / STEP)
        for run in np.split(audible, pauses + 1):
            self.events.append(Span((at + run[0] * STEP) / RATE, (at + (run[-1] + 1) * STEP) / RATE, label))


class Soundscapes:
    """Makes soundscapes from clips, real backgrounds and measured rooms.

    Args:
        sounds: The clips of every class.
        backgrounds: Ambiences that have no class. Generated room tone is always used as well.
        rooms: Impulse responses. Generated ones are always used as well.
        recipe: How often each thing happens.
    """

    def __init__(
        self,
        sounds: Sequence[Sound],
        backgrounds: Sequence[Source] = (),
        rooms: Sequence[np.ndarray] = (),
        recipe: Recipe = Recipe(),
    ) -> None:
        steady = [
            sound
            for sound in sounds
            if clip_sampling.is_steady(
                sound.samples, AMBIENCE_DEPTH if sound.label in recipe.ambiences else STEADY_DEPTH
            )
        ]
        clips = Counter(sound.label for sound in sounds)
        steady_clips = Counter(sound.label for sound in steady)
        self.steadiness = {label: steady_clips[label] / count for label, count in clips.items()}
        self.sounds = ClassBalancedSampler(
            sounds, {x: 1 - STEADY_DISCOUNT * share for x, share in self.steadiness.items()}
        )
        steady_weights = {label: share**2 for label, share in self.steadiness.items()}
        self.steady_sounds = ClassBalancedSampler(
            steady, steady_weights | dict.fromkeys(recipe.ambiences, AMBIENCE_WEIGHT)
        )
        self.backgrounds = backgrounds
        self.rooms = rooms
        self.recipe = recipe

    def draw(self, length: int, rng: np.random.Generator) -> Soundscape:
        """A soundscape of `length` samples, which depends only on `rng`."""
        soundscape = (
            self._sequence(length, rng)
            if rng.random() < self.recipe.row
            else self._foreground_over_background(length, rng)
        )
        recorded = self._apply_channel(soundscape.samples, rng)

        first = int(rng.uniform(0, 0.15) * length) if rng.random() < self.recipe.edges else 0
        last = int(rng.uniform(0.7, 1) * length) if rng.random() < self.recipe.edges else length
        last = min(last, len(recorded))
        samples = np.zeros(length, np.float32)
        samples[first:last] = recorded[first:last]

        # A sound that only the window cuts keeps its times outside it, so the cut is not labelled an onset.
        start = first / RATE if first else -np.inf
        end = last / RATE if last < length else np.inf
        events = [
            Span(max(event.start, start), min(event.end, end), event.label) for event in soundscape.events
        ]
        inside = [event for event in events if min(event.end, length / RATE) > max(event.start, 0)]
        return Soundscape(samples, inside, soundscape.has_real_background)

    def _apply_channel(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Apply a recording channel: a microphone, a limiter and a codec."""
        if rng.random() < 2 * self.recipe.narrow:
            samples = waveform.resample_and_filter(samples, waveform.microphone(rng, spread=3, narrow=0.6))
        if rng.random() < self.recipe.muffled:
            samples = waveform.muffle(samples, rng)
        if rng.random() < self.recipe.saturated:
            samples = waveform.saturate(samples, rng)
        samples = samples * (0.9 / (float(np.abs(samples).max()) + 1e-12))
        if rng.random() < self.recipe.compressed:
            samples = effects.compress(samples[None], rng)[0]
        return samples

    def _sequence(self, length: int, rng: np.random.Generator) -> Soundscape:
        mix = _Mix(np.zeros(length, np.float32))
        at = int(rng.uniform(-1.5, 0.6) * RATE)
        while at < length - RATE // 4:
            sound = self.sounds.draw(rng)
            excerpt = self._excerpt(sound, rng) * gain(rng.uniform(-8, 8))
            mix.add(excerpt, sound.label, at)
            gap = rng.choice([rng.uniform(0, 0.6), 0, rng.uniform(0.6, 2.5), -0.3], p=GAP_CHANCES)
            at += max(len(excerpt) + int(gap * RATE), STEP)
        samples = mix.samples
        if rng.random() < self.recipe.room / 2:
            samples = self._reverberate(samples, rng)
        if rng.random() < self.recipe.noisy_row:
            samples = samples + waveform.room_tone(length, rng) * gain(rng.uniform(-50, -25))
        return Soundscape(samples, mix.events)

    def _foreground_over_background(self, length: int, rng: np.random.Generator) -> Soundscape:
        """A background with a power of 1, and up to three sounds in it."""
        if self.steady_sounds.labels and rng.random() < self.recipe.named_bed:
            background, setting = self._labelled_background(length, rng), OVER_A_CLASS
        else:
            background, setting = self._ambience(length, rng), OVER_AMBIENCE
        snr = rng.uniform(*setting.snr)
        count = rng.choice(len(setting.counts), p=setting.counts)

        mix = _Mix(np.zeros(length, np.float32))
        for place in range(count):
            sound = self.sounds.draw(rng)
            if any(event.label == sound.label for event in background.events):
                continue
            excerpt = self._excerpt(sound, rng) * gain(snr + rng.uniform(-3, 3))
            middle = (place + rng.uniform(0.2, 0.8)) / count * length
            mix.add(excerpt, sound.label, int(middle) - len(excerpt) // 2, floor=10 ** (-MASKED / 10))
        sounds = mix.samples
        if count and rng.random() < self.recipe.room * setting.rooms:
            sounds = self._reverberate(sounds, rng)
        return Soundscape(
            background.samples + sounds, background.events + mix.events, background.has_real_background
        )

    def _labelled_background(self, length: int, rng: np.random.Generator) -> Soundscape:
        sound = self.steady_sounds.draw(rng)
        labels = [sound.label]
        talk, crowd = self.recipe.crowd
        if sound.label == crowd and talk in self.sounds.labels and rng.random() < 0.5:
            voices = [self.sounds.draw(rng, talk) for _ in range(rng.integers(5, 10))]
            talking = [self._loop(voice.samples, length, rng) * gain(rng.uniform(-6, 0)) for voice in voices]
            background = self._reverberate(np.sum(talking, 0), rng)
        else:
            background = self._loop(sound.samples, length, rng)
        background = at_unit_power(background)

        has_real_background = False
        chance = rng.random()
        if chance < self.recipe.second_bed:
            other = self.steady_sounds.draw(rng)
            background += self._loop(other.samples, length, rng) * gain(rng.uniform(-6, 0))
            labels = list(dict.fromkeys([*labels, other.label]))
        elif chance < self.recipe.second_bed + self.recipe.bed_over_background:
            under, _, has_real_background, _ = self._ambience(length, rng)
            background += under * gain(rng.uniform(-30, -8))
        if rng.random() < self.recipe.drifting:
            background = effects.drift(background[None], rng)[0]
        return Soundscape(background, [Span(-np.inf, np.inf, label) for label in labels], has_real_background)

    def _ambience(self, length: int, rng: np.random.Generator) -> Soundscape:
        is_real = bool(self.backgrounds) and rng.random() < self.recipe.real_background
        if is_real:
            background = self.backgrounds[int(rng.integers(len(self.backgrounds)))]
            samples = self._loop(background.samples, length, rng)
        else:
            samples = waveform.room_tone(length, rng)
            if rng.random() < 0.5:
                response = waveform.microphone(rng, spread=5, narrow=self.recipe.narrow)
                samples = at_unit_power(waveform.resample_and_filter(samples, response))
        if rng.random() < self.recipe.rumble:
            samples = waveform.rumble(samples, rng)
        return Soundscape(samples, [], has_real_background=is_real)

    def _augment(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Transpose and equalise a clip at random."""
        samples = samples.astype(np.float32)
        if rng.random() >= self.recipe.varied:
            return samples
        semitones = 1.5 * rng.triangular(-self.recipe.semitones, 0, self.recipe.semitones)
        response = waveform.microphone(rng, spread=rng.uniform(1, 6), narrow=self.recipe.narrow)
        return waveform.resample_and_filter(samples, response, semitones)

    def _excerpt(self, sound: Source, rng: np.random.Generator) -> np.ndarray:
        """A part of a clip that holds its sound, with no silence at either end and a power of about 1."""
        is_one_call = self.steadiness[sound.label] < 0.5 and rng.random() < self.recipe.call
        part = (
            clip_sampling.cut_call(sound.samples, rng)
            if is_one_call
            else clip_sampling.cut(sound.samples, rng)
        )
        excerpt = self._augment(part, rng)
        return clip_sampling.at_unit_level(excerpt[effects.audible(excerpt, depth=rng.uniform(30, 55))])

    def _loop(self, samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
        start = rng.integers(max(len(samples) - length, 0) + 1)
        return clip_sampling.loop(
            self._augment(samples[start : start + length + clip_sampling.FADE], rng), length, rng
        )

    def _reverberate(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.rooms and rng.random() < MEASURED_ROOMS:
            room = self.rooms[int(rng.integers(len(self.rooms)))]
        else:
            room = rng.standard_normal(RATE, np.float32) * np.logspace(0, -3, RATE, dtype=np.float32)
        return waveform.reverberate(samples, room, rng)


class DistillationSoundscapes(Soundscapes):
    """Also mixes unlabelled audio with the clips, into soundscapes that a teacher is to label.

    The teacher labels the finished mixture, so any augmentation is allowed, even one that changes the class.
    That gives the student examples of sounds which none of the sources holds.

    Args:
        sounds: The clips of every class.
        backgrounds: As for `Soundscapes`.
        rooms: As for `Soundscapes`.
        recipe: As for `Soundscapes`.
        unlabelled: Segments of audio. Their labels are the teacher's guesses, and only balance the sampling.
        share: Of the soundscapes that are of this kind. The others are those of `Soundscapes`.
    """

    def __init__(
        self,
        sounds: Sequence[Sound],
        backgrounds: Sequence[Source],
        rooms: Sequence[np.ndarray],
        recipe: Recipe,
        unlabelled: Sequence[Source],
        share: float,
    ) -> None:
        super().__init__(sounds, backgrounds, rooms, recipe)
        self.sources = ClassBalancedSampler([*sounds, *unlabelled])
        self.share = share

    def draw(self, length: int, rng: np.random.Generator) -> Soundscape:
        """A soundscape of `length` samples, which depends only on `rng`."""
        if rng.random() >= self.share:
            return super().draw(length, rng)

        mix = _Mix(np.zeros(length, np.float32))
        for number in range(1 + rng.choice(len(SOURCE_COUNTS), p=SOURCE_COUNTS)):
            if rng.random() < SYNTHESIZED:
                excerpt, label = self._synthesized_excerpt(length, rng), UNKNOWN
            else:
                excerpt, label = self._distorted_excerpt(self.sources.draw(rng), length, rng)
            level = gain(-rng.uniform(0, SOURCE_LEVELS)) if number else 1.0
            _fill(mix, excerpt * level, label, rng)
        speech, _ = self.recipe.crowd
        if speech in self.sounds.labels and rng.random() < WITH_SPEECH:
            excerpt = self._excerpt(self.sounds.draw(rng, speech), rng) * gain(rng.uniform(*SPEECH_LEVELS))
            mix.add(excerpt, speech, int(rng.uniform(0.2, 0.8) * length) - len(excerpt) // 2)

        samples = mix.samples
        if rng.random() < WITH_ROOM:
            samples = self._reverberate(samples, rng)
        has_wind = rng.random() < WITH_WIND
        if has_wind:
            samples = samples + waveform.microphone_wind(length, rng) * gain(rng.uniform(*WIND_LEVELS))
        has_real_background = False
        if rng.random() < WITH_AMBIENCE:
            ambience, _, has_real_background, _ = self._ambience(length, rng)
            samples = samples + ambience * gain(rng.uniform(*AMBIENCE_LEVELS))
        samples = self._apply_channel(samples, rng)
        samples = np.pad(samples, (0, length - len(samples)))  # a codec may drop a few
        has_unlabelled_audio = has_wind or any(event.label == UNKNOWN for event in mix.events)
        return Soundscape(samples.astype(np.float32), mix.events, has_real_background, has_unlabelled_audio)

    def _synthesized_excerpt(self, length: int, rng: np.random.Generator) -> np.ndarray:
        samples = waveform.harmonic_sound(int(length * min(rng.uniform(0.1, 2), 1)), rng)
        response = waveform.microphone(rng, spread=rng.uniform(0, 6), narrow=self.recipe.narrow)
        return clip_sampling.at_unit_level(waveform.resample_and_filter(samples, response))

    def _distorted_excerpt(
        self, source: Source, length: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, str]:
        """An augmented excerpt of about `length` samples at most, and its label if that still holds."""
        is_distorted = rng.random() < DISTORTED
        if is_distorted:
            semitones = rng.uniform(-DISTORTED_SEMITONES, DISTORTED_SEMITONES)
        else:
            semitones = rng.triangular(-MILD_SEMITONES, 0, MILD_SEMITONES)
        needed = int(length * 2 ** (semitones / 12)) + clip_sampling.FADE
        excerpt = clip_sampling.loud_excerpt(source.samples, needed, rng).astype(np.float32)
        response = waveform.microphone(rng, spread=rng.uniform(0, 6), narrow=self.recipe.narrow)
        excerpt = waveform.resample_and_filter(excerpt, response, semitones)
        if is_distorted and len(excerpt) > RATE // 4 and rng.random() < GLIDING:
            excerpt = waveform.glide(excerpt, rng)
            excerpt *= waveform.envelope(len(excerpt), int(rng.integers(2, 6)), rng.uniform(0, 25), rng)
        keeps_label = isinstance(source, Sound) and not is_distorted
        return clip_sampling.at_unit_level(excerpt), source.label if keeps_label else UNKNOWN


def _fill(mix: _Mix, excerpt: np.ndarray, label: str, rng: np.random.Generator) -> None:
    """Add an `excerpt` to `mix`. A long one is often looped, and a short one often repeated."""
    length = len(mix.samples)
    if len(excerpt) >= length:
        mix.add(excerpt, label, 0)
    elif len(excerpt) > length / 2 and rng.random() < LOOPED:
        mix.add(clip_sampling.at_unit_level(clip_sampling.loop(excerpt, length, rng)), label, 0)
    else:
        at = int(rng.uniform(-0.2 * len(excerpt), (length - len(excerpt)) * rng.random()))
        mix.add(excerpt, label, at)
        repeats = rng.random() < REPEATED
        while repeats and (at := at + len(excerpt) + int(rng.exponential(MEAN_PAUSE) * RATE)) < length:
            mix.add(excerpt * gain(rng.uniform(-3, 3)), label, at)
