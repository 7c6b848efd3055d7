"""The two spectrograms from which every song feature is derived."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from sonoform.filterbank import FilterBank, mel_filters
from sonoform.sections.features.frames import PART

RATE = 16_000

MEL_BANDS = 128
MEL_FFT = 1024  # samples
MEL_HOP = 320  # samples: 20 ms
MEL_RANGE = (30.0, 7600.0)  # Hz
MEL_FLOOR = 1e-7  # of the song's mean power
FLUX_FLOOR = -12.0  # natural log of power; changes below it are inaudible

PITCHES = 72  # semitones
PITCH_FFT = 4096  # samples
PITCH_HOP = 1600  # samples: 100 ms
LOWEST_PITCH = 33  # as a MIDI note: A1, so that pitch classes start at A
BINS_PER_SEMITONE = 3
TUNING_FROM = 24  # the semitone under which the FFT is too coarse to tell the tuning

CHUNK = 100 * PITCH_HOP  # samples that are transformed at once
MARGIN = PITCH_FFT // 2  # samples that a frame reaches to either side
TINY = 1e-30
SILENT_POWER = 1e-6  # about that of the dither in a 16-bit file


@dataclass(frozen=True)
class Spectra:
    """Frame i of either spectrogram is centred on i hops. Neither depends on the recording's level."""

    mel: np.ndarray  # (frames, MEL_BANDS) every 20 ms: natural log of power, relative to the song's mean
    thirds: np.ndarray  # (frames, 3 * PITCHES) every 100 ms: magnitude in thirds of semitones, in tune
    duration: float  # seconds
    silent: bool

    @property
    def pitch(self) -> np.ndarray:
        """(frames, PITCHES): the magnitude of each semitone, relative to the song's mean."""
        flat = self.thirds[:, 0::BINS_PER_SEMITONE]
        in_tune = self.thirds[:, 1::BINS_PER_SEMITONE]
        sharp = self.thirds[:, 2::BINS_PER_SEMITONE]
        pitch = in_tune + (flat + sharp) / 3
        pitch /= pitch.mean() + TINY
        return pitch


def compute_spectra(blocks: Iterable[np.ndarray]) -> Spectra:
    """Compute both spectrograms of a recording, whose samples are never held whole.

    Args:
        blocks: Mono audio at `RATE`, as (samples,) arrays of any length.

    Returns:
        The spectrograms, with `samples // hop + 1` frames each.
    """
    # These grow in place. Joining a list of chunks would hold a long recording twice.
    mel_bytes = bytearray()
    thirds_bytes = bytearray()

    def append(samples: np.ndarray) -> None:
        for store, rows in zip((mel_bytes, thirds_bytes), _transform(samples), strict=True):
            store.extend(rows.numpy().data)

    pending = np.zeros(MARGIN, np.float32)
    length = 0
    for block in blocks:
        pending = np.concatenate([pending, block], dtype=np.float32)
        length += len(block)
        while len(pending) >= CHUNK + 2 * MARGIN:
            # One sample short, so that the frame centred on CHUNK is left for the next chunk.
            append(pending[: CHUNK + 2 * MARGIN - 1])
            pending = pending[CHUNK:]
    append(np.pad(pending, (0, MARGIN)))

    mel = torch.frombuffer(mel_bytes, dtype=torch.float32).view(-1, MEL_BANDS)
    mean_power = float(mel.mean())
    mel.div_(mean_power + TINY).add_(MEL_FLOOR).log_()

    thirds = np.frombuffer(thirds_bytes, np.float32).reshape(-1, BINS_PER_SEMITONE * PITCHES)
    _retune(thirds)
    thirds /= thirds.mean() + TINY
    return Spectra(mel.numpy(), thirds, duration=length / RATE, silent=mean_power < SILENT_POWER)


def spectral_flux(mel: torch.Tensor) -> torch.Tensor:
    """Return (frames,): the mean rise in level across each frame of a log `mel` spectrogram."""
    audible = mel.clamp(min=FLUX_FLOOR)
    return torch.nn.functional.pad((audible[2:] - audible[:-2]).relu_().mean(1), (1, 1))


def _transform(samples: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """Mel power, and magnitude in thirds of semitones, of a chunk that has `MARGIN` on either side."""
    audio = torch.from_numpy(samples)
    inset = MARGIN - MEL_FFT // 2  # centres the shorter frames on the same samples as the longer
    mel = _mel_filters()(_magnitudes(audio[inset:-inset], MEL_FFT, MEL_HOP).square_())
    thirds = _pitch_filters()(_magnitudes(audio, PITCH_FFT, PITCH_HOP))
    return mel, thirds


def _magnitudes(audio: torch.Tensor, size: int, hop: int) -> torch.Tensor:
    """(frames, size / 2 + 1): a magnitude spectrogram."""
    spectrum = torch.fft.rfft(audio.unfold(0, size, hop) * torch.hann_window(size))
    return torch.from_numpy(np.abs(spectrum.numpy()))  # torch's `abs` of complex numbers is far slower


@cache
def _mel_filters() -> FilterBank:
    return FilterBank(mel_filters(MEL_FFT, RATE, MEL_BANDS, *MEL_RANGE))


@cache
def _pitch_filters() -> FilterBank:
    """Triangles for `3 * PITCHES` thirds of semitones, each at least one FFT bin wide."""
    notes = LOWEST_PITCH + (torch.arange(PITCHES * BINS_PER_SEMITONE) - 1) / BINS_PER_SEMITONE
    centres = 440 * 2 ** ((notes - 69) / 12)
    bin_width = RATE / PITCH_FFT
    spacing = centres * (2 ** (1 / 12 / BINS_PER_SEMITONE) - 1)
    widths = spacing.clamp(min=bin_width)
    frequencies = torch.arange(PITCH_FFT // 2 + 1) * bin_width
    distances = (frequencies[:, None] - centres).abs() / widths
    return FilterBank((1 - distances).clamp(min=0))


def _retune(thirds: np.ndarray) -> None:
    """Shift a spectrogram in thirds of semitones, in place, so that each middle third lies on a note."""
    by_semitone = thirds.reshape(len(thirds), PITCHES, BINS_PER_SEMITONE)
    strength = by_semitone[:, TUNING_FROM:].sum((0, 1))  # of the flat, the middle and the sharp thirds
    # Tuning wraps around at a semitone, so its mean is a circular one.
    phasors = np.exp(2j * np.pi * np.array([-1, 0, 1]) / BINS_PER_SEMITONE)
    offset = np.angle(strength @ phasors) / (2 * np.pi) * BINS_PER_SEMITONE
    bins = np.arange(thirds.shape[1])
    interpolation = np.maximum(1 - np.abs(bins[:, None] - bins - offset), 0)
    for start in range(0, len(thirds), PART):
        thirds[start : start + PART] @= interpolation.astype(np.float32)
