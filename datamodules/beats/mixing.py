"""The beat tracker's training examples, and their targets.

An example is a piece at another tempo and pitch, remixed with a singer, reverb and noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sonoform.datamodules.augment.spectrogram import (
    PITCHED_BANDS,
    PowerSpectra,
    compress,
    draw,
    equaliser,
    noise_fluctuation,
    power_ratio,
    reverberate,
    time_stretch,
    transpose,
)
from sonoform.datamodules.beats.annotations import NO_BEATS, UNKNOWN, Beats
from sonoform.datamodules.beats.sources import BeatTrack
from sonoform.inference.beat_decoder import PLACES
from sonoform.sections.beats.metrical_level import REGRIDS, TEMPO_LIMITS
from sonoform.sections.beats.network import FRAME_RATE, TEMPI, TEMPO_HOP
from sonoform.sections.features.spectra import MEL_BANDS, MEL_FLOOR, MEL_HOP, PITCH_HOP, PITCHES, RATE

SECONDS = 20
FRAMES = SECONDS * FRAME_RATE
PITCH_STEP = PITCH_HOP // MEL_HOP  # mel frames in a pitch frame
OVERHANG = 2 * FRAME_RATE  # frames by which an example may start before its piece, or end after it
TEMPO_RANGE = (44, 225)  # beats a minute, beyond which no piece is stretched
TEMPO_SPREAD = 0.15  # the standard deviation of the change of tempo, in natural log
DRUM_POWER = 0.3  # against the other instruments, in a plain mix
DRUMS_ALONE = 0.04  # the share of the renderings whose other instruments are all but muted
DRY = 0.15  # the share of the examples that get no reverb, noise or compression
BASS_KNOTS = np.geomspace(2, MEL_BANDS + 1, 8) - 2  # of the equaliser, finest in the bass

MAX_BEATS = 80  # of an example, whose places are learned
IGNORED = -100  # a place that is not known, as torch's cross entropy marks it
PEAK_WIDTH = 1.1  # frames: the standard deviation of the target around a beat, which forgives a small shift
PEAK_REACH = 8  # of those, beyond which the target is 0
TEMPO_WIDTH = 0.045  # the standard deviation of the target around the tempo, in natural log
MARGIN = 0.1  # seconds before the first beat and after the last, in which there is known to be no other
WRONG_STEPS = {1: 9, 1 / 2: 7, 2: 2}  # weights of the commonest errors: offbeat, double and half time


class BeatExample(NamedTuple):
    """`SECONDS` of sound, as in `Spectra`, with its annotation."""

    mel: Tensor  # (FRAMES, MEL_BANDS)
    pitch: Tensor  # (FRAMES / PITCH_STEP, PITCHES)
    beats: Beats  # with those before and after the example, so that its first and last bars are whole
    no_pulse: np.ndarray  # (FRAMES,) where there is known to be none


@dataclass
class BeatSampler:
    """Draws examples.

    Attributes:
        recordings: Real music.
        renderings: Rendered music.
        voices: Unaccompanied singing.
        noises: Clips with no pulse, a list for each kind.
        recording_share: Of the examples of music, if there are renderings too.
        noise_share: Of all examples.
    """

    recordings: Sequence[BeatTrack]
    renderings: Sequence[BeatTrack]
    voices: Sequence[PowerSpectra]
    noises: Sequence[Sequence[PowerSpectra]]
    recording_share: float
    noise_share: float

    @cached_property
    def _recording_weights(self) -> np.ndarray:
        """A long recording is drawn more often, but not in proportion."""
        return np.sqrt([len(piece.sound.mel) for piece in self.recordings])

    def __call__(self, rng: np.random.Generator) -> BeatExample:
        """Make one example, with `rng` for every choice."""
        if self.noises and rng.random() < self.noise_share:
            sound = self._scene(rng)
            beats = NO_BEATS
            no_pulse = np.ones(FRAMES, bool)
        else:
            sound, beats, no_pulse = self._music(rng)
        mel = _apply_effects(sound.mel, rng)
        return BeatExample(mel.add_(MEL_FLOOR).log_(), sound.pitch.sqrt(), beats, no_pulse)

    def _music(self, rng: np.random.Generator) -> tuple[PowerSpectra, Beats, np.ndarray]:
        is_recording = not self.renderings or (self.recordings and rng.random() < self.recording_share)
        if is_recording:
            piece = self.recordings[draw(self._recording_weights, rng)]
        else:
            piece = self.renderings[int(rng.integers(len(self.renderings)))]
        frames = _time_map(piece, rng)
        sound = _equalised(_resampled(piece.sound, frames), 0, 4, rng)
        # A stem that is the whole piece, such as a metronome, is never left out.
        if piece.drums and (rng.random() < 0.9 or not sound.mel.any()):
            decibels = 40 if rng.random() < DRUMS_ALONE else rng.uniform(-13, 3)
            _add(sound, _equalised(_resampled(piece.drums, frames), decibels, 4, rng))
        if self.voices and rng.random() < (0.3 if is_recording else 0.45):
            _add(sound, _equalised(_sequence_clips(self.voices, 3, rng), rng.uniform(-9, 3), 3, rng))
        if self.noises and rng.random() < 0.15:  # so that noise alone does not mean that there is no pulse
            _add(sound, _equalised(self._noise(rng), rng.uniform(-15, 1), 4, rng))

        # Frames are extrapolated, so that beats outside the example keep their spacing.
        speed = (frames[-1] - frames[0]) / (FRAMES - 1)
        known = np.concatenate([[frames[0] - speed * FRAMES], frames, [frames[-1] + speed * FRAMES]])
        places = np.concatenate([[-FRAMES], np.arange(FRAMES), [2 * FRAMES - 1]])
        times = np.interp(piece.beats.times * FRAME_RATE, known, places, np.nan, np.nan) / FRAME_RATE
        no_pulse = (frames < 0) | (frames >= len(piece.sound.mel)) | (len(times) == 0)
        is_inside = np.isfinite(times)
        if self.noises and rng.random() < self.noise_share:
            gap = self._interrupt(sound, rng)
            no_pulse[gap] = True
        return sound, Beats(times[is_inside], piece.beats.positions[is_inside]), no_pulse

    def _scene(self, rng: np.random.Generator) -> PowerSpectra:
        """Clips of one kind in a row, at times over those of another."""
        kinds = [*self.noises, self.voices] if self.voices else self.noises
        counts = [len(clips) ** 1.5 for clips in kinds]
        longest_pause = rng.choice([0, 0, 2])
        sound = _equalised(_sequence_clips(kinds[draw(counts, rng)], longest_pause, rng), 0, 4, rng)
        if rng.random() < 0.4:
            _add(sound, _equalised(self._noise(rng), rng.uniform(-20, 0), 4, rng))
        return sound

    def _noise(self, rng: np.random.Generator) -> PowerSpectra:
        return _sequence_clips(self.noises[int(rng.integers(len(self.noises)))], 0, rng)

    def _interrupt(self, sound: PowerSpectra, rng: np.random.Generator) -> slice:
        """Put sound with no pulse in place of the start or the end of `sound`, and return its frames."""
        cut = rng.integers(FRAMES // 5, FRAMES * 4 // 5) // PITCH_STEP
        start, end = (0, cut) if rng.random() < 0.5 else (cut, len(sound.pitch))
        frames = slice(start * PITCH_STEP, end * PITCH_STEP)
        scene = self._scene(rng)
        gain = power_ratio(rng.uniform(-25, 0))
        sound.mel[frames] = gain * scene.mel[frames]
        sound.pitch[start:end] = gain * scene.pitch[start:end]
        return frames


def plain_mix(piece: BeatTrack, speed: float = 1) -> BeatTrack:
    """Mix a whole piece with no effects.

    Args:
        piece: With its drums apart or not.
        speed: The factor on its tempo.
    """
    frames = np.arange(0, len(piece.sound.mel), speed)
    sound = _resampled(piece.sound, frames)
    if piece.drums:
        drums = _resampled(piece.drums, frames)
        _add(sound, PowerSpectra(DRUM_POWER * drums.mel, DRUM_POWER * drums.pitch))
    name = piece.name if speed == 1 else f"{piece.name} x{speed}"
    beats = Beats(piece.beats.times / speed, piece.beats.positions)
    return BeatTrack(name, PowerSpectra(sound.mel.bfloat16(), sound.pitch.bfloat16()), None, beats)


def opening(piece: BeatTrack) -> BeatExample:
    """Return the first `SECONDS` of a `piece` with no drums apart, as they are."""
    frames = np.arange(FRAMES)
    sound = _resampled(piece.sound, frames)
    no_pulse = (frames >= len(piece.sound.mel)) | (len(piece.beats.times) == 0)
    return BeatExample(sound.mel.add_(MEL_FLOOR).log_(), sound.pitch.sqrt(), piece.beats, no_pulse)


def _time_map(piece: BeatTrack, rng: np.random.Generator) -> np.ndarray:
    """(FRAMES,) the piece's frame at each of the example's: at another tempo, which may drift."""
    speed = np.exp(rng.normal(0, TEMPO_SPREAD))
    if len(piece.beats.times) > 1:
        speed = np.clip(speed * piece.beats.bpm, *TEMPO_RANGE) / piece.beats.bpm
    drift = rng.normal(0, rng.choice([0, 0, 0.015, 0.04]), 6)
    speeds = speed * np.exp(np.interp(np.arange(FRAMES), np.linspace(0, FRAMES, len(drift)), drift))
    frames = np.cumsum(speeds)
    spare = max(len(piece.sound.mel) - frames[-1], 0)
    return frames + rng.uniform(-OVERHANG, spare + OVERHANG)


def _resampled(sound: PowerSpectra, frames: np.ndarray) -> PowerSpectra:
    return PowerSpectra(
        time_stretch(sound.mel, frames), time_stretch(sound.pitch, frames[::PITCH_STEP] / PITCH_STEP)
    )


def _sequence_clips(
    clips: Sequence[PowerSpectra], longest_pause: float, rng: np.random.Generator
) -> PowerSpectra:
    """Random clips one after another, with pauses of up to so many seconds."""
    sound = PowerSpectra(torch.zeros(FRAMES, MEL_BANDS), torch.zeros(FRAMES // PITCH_STEP, PITCHES))
    start = 0
    while start < len(sound.pitch):
        clip = clips[int(rng.integers(len(clips)))]
        skipped = rng.integers(len(clip.pitch) // 4 + 1)
        pitch = clip.pitch[skipped:][: len(sound.pitch) - start]
        mel = clip.mel[skipped * PITCH_STEP :][: len(pitch) * PITCH_STEP]
        sound.pitch[start:][: len(pitch)] = pitch
        sound.mel[start * PITCH_STEP :][: len(mel)] = mel
        start += len(pitch) + int(rng.uniform(0, longest_pause) * RATE / PITCH_HOP)
    return sound


def _equalised(sound: PowerSpectra, level: float, decibels: float, rng: np.random.Generator) -> PowerSpectra:
    """Change `sound` in place: its level by `level` dB, and its colour by about `decibels`."""
    curve = power_ratio(level) * equaliser(decibels, rng, BASS_KNOTS)
    sound.mel.mul_(curve)
    sound.pitch.mul_(curve[PITCHED_BANDS].log().mean().exp())
    return sound


def _add(sound: PowerSpectra, other: PowerSpectra) -> None:
    sound.mel.add_(other.mel)
    sound.pitch.add_(other.pitch)


def _apply_effects(mel: Tensor, rng: np.random.Generator) -> Tensor:
    """Apply random reverb, noise and compression, as in a produced recording, and a pitch shift."""
    if rng.random() > DRY:
        if rng.random() < 0.5:
            mel = reverberate(mel, rng.uniform(-14, 4), rng)
        diffuse = (mel.mean(0) + MEL_FLOOR) * equaliser(5, rng, BASS_KNOTS) * power_ratio(rng.uniform(-36, 1))
        mel.addcmul_(diffuse, noise_fluctuation(FRAMES, rng))
        if rng.random() < 0.4:
            mel = compress(mel, rng)
    mel = transpose(mel, rng.normal(0, 2))
    # An example may be a quiet passage of its song.
    return mel.mul_(power_ratio(3 - rng.exponential(5)) / (float(mel.mean()) + MEL_FLOOR))


class BeatBatch(NamedTuple):
    """The network's inputs and targets. A loader adds the batch as a first axis."""

    mel: Tensor  # (FRAMES, MEL_BANDS)
    pitch: Tensor  # (pitch frames, PITCHES)
    peaks: Tensor  # (2, FRAMES) from 0 to 1, around beats and around downbeats
    known: Tensor  # (2, FRAMES) whether each of those is known
    tempi: Tensor  # (FRAMES / TEMPO_HOP, len(TEMPI) + 1) probabilities, or all 0 where they are not known
    beats: Tensor  # (MAX_BEATS + 1,) seconds
    beat_count: Tensor  # how many of those are not padding
    places: Tensor  # (MAX_BEATS,) indices into PLACES, or IGNORED
    wrong_beats: Tensor  # like `beats`, at a wrong metrical level or phase
    wrong_count: Tensor


def with_targets(example: BeatExample, rng: np.random.Generator) -> BeatBatch:
    """Work out the targets of an `example`. `rng` draws its wrong grid."""
    times, positions = example.beats
    seconds = np.arange(FRAMES) / FRAME_RATE
    has_pulse = np.zeros(FRAMES, bool)
    tempi = np.zeros((FRAMES // TEMPO_HOP, len(TEMPI) + 1))
    places = np.full(MAX_BEATS, IGNORED)
    inside = np.zeros(0, int)
    if len(times) > 1:
        has_pulse = (seconds > times[0] - MARGIN) & (seconds < times[-1] + MARGIN) & ~example.no_pulse
        middles = slice(TEMPO_HOP // 2, None, TEMPO_HOP)
        bpm = 60 / np.interp(seconds[middles], times, np.gradient(times))
        bumps = np.exp(-0.5 * (np.log(bpm.clip(TEMPI[0], TEMPI[-1])[:, None] / TEMPI) / TEMPO_WIDTH) ** 2)
        tempi[:, :-1] = has_pulse[middles, None] * bumps / bumps.sum(1, keepdims=True)

        frames = (times[:-1] * FRAME_RATE).astype(int).clip(0, FRAMES - 1)
        inside = np.flatnonzero((times[:-1] >= 0) & (times[:-1] < SECONDS) & has_pulse[frames])[:MAX_BEATS]
    right = wrong = np.zeros(1)
    if len(inside):
        places[: len(inside)] = _places(example.beats)[inside]
        right = times[[*inside, inside[-1] + 1]]
        wrong = _wrong_grid(right, rng)
    tempi[example.no_pulse[TEMPO_HOP // 2 :: TEMPO_HOP], -1] = 1

    peaks = np.array([_peaks(times), _peaks(example.beats.downbeats)]) * has_pulse
    has_bars = (positions != UNKNOWN).any()
    # Beats are learned only where there is a pulse. Else the network stops looking for them in dense music.
    known = np.array([has_pulse, has_pulse & has_bars])
    return BeatBatch(
        example.mel,
        example.pitch,
        torch.from_numpy(peaks).float(),
        torch.from_numpy(known),
        torch.from_numpy(tempi).float(),
        *_padded(right),
        torch.from_numpy(places),
        *_padded(wrong),
    )


def _wrong_grid(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one of the grids that the tracker will compare with the right one."""
    bpm = 60 / np.diff(times).mean()
    options = [option for option in REGRIDS[1:] if TEMPO_LIMITS[0] <= bpm / option.step <= TEMPO_LIMITS[1]]
    if not options:
        return times[:1]
    grid = options[draw([WRONG_STEPS.get(option.step, 1) for option in options], rng)].apply(times)
    return grid if len(grid) else times[:1]


def _padded(edges: np.ndarray) -> tuple[Tensor, Tensor]:
    """(MAX_BEATS + 1,) the `edges` of some beats with the last repeated, and the number of those beats."""
    padded = edges.take(np.arange(MAX_BEATS + 1), mode="clip")
    return torch.from_numpy(padded).float(), torch.tensor(min(len(edges) - 1, MAX_BEATS))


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
    shortest = 2 if beats.positions.max() == 2 else 3  # elsewhere two beats are a bar that is cut short
    for bar in np.split(np.arange(len(places)), np.flatnonzero(beats.positions == 1)):
        last = beats.positions[bar].max(initial=UNKNOWN)
        is_whole = len(bar) and bar[-1] + 1 < len(places)
        if last > shortest or (last == shortest and is_whole):
            metre = last
        for beat in bar:
            if (metre, beats.positions[beat]) in PLACES:
                places[beat] = PLACES.index((metre, beats.positions[beat]))
    return places
