"""The two spectrograms from which every song feature is derived."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from sonoform import filterbank

RATE = 16_000
MEL_BANDS, MEL_FFT, MEL_HOP = 128, 1024, 320
PITCHES, PITCH_FFT, PITCH_HOP = 72, 4096, 1600
LOWEST_PITCH = 33  # A1, so that pitch classes start at A
TINY = 1e-30
SILENT_POWER = 1e-6  # about that of the dither in a 16-bit file


@dataclass(frozen=True)
class Spectra:
    """Frame i of either spectrogram is centred on i hops. Neither depends on the recording's level."""

    mel: np.ndarray  # (frames, MEL_BANDS) every 20 ms: natural log of power, relative to the song's mean
    thirds: np.ndarray  # (frames, 3 * PITCHES) every 100 ms: magnitude in thirds of semitones, in tune
    duration: float
    silent: bool

    @property
    def pitch(self) -> np.ndarray:
        """(frames, PITCHES): the magnitude of each semitone."""
        pitch = self.thirds[:, 1::3] + (self.thirds[:, ::3] + self.thirds[:, 2::3]) / 3
        return pitch / (pitch.mean() + TINY)


@cache
def _filters() -> tuple[torch.Tensor, torch.Tensor]:
    mel = filterbank.mel_filters(MEL_FFT, RATE, MEL_BANDS, 30.0, 7600.0)
    pitches = LOWEST_PITCH + (torch.arange(PITCHES * 3) - 1) / 3
    centres = 440 * 2 ** ((pitches - 69) / 12)
    bin_width = RATE / PITCH_FFT
    widths = (centres * (2 ** (1 / 12 / 3) - 1)).clamp(min=bin_width)
    frequencies = torch.arange(int((centres[-1] + widths[-1]) / bin_width) + 1) * bin_width
    return mel, (1 - (frequencies[:, None] - centres).abs() / widths).clamp(min=0)


def _power(samples: torch.Tensor, size: int, hop: int, bins: int) -> torch.Tensor:
    spectrum = torch.fft.rfft(samples.unfold(0, size, hop) * torch.hann_window(size))[:, :bins]
    return spectrum.real.square() + spectrum.imag.square()


def _in_tune(pitch: np.ndarray) -> np.ndarray:
    """Shift a spectrogram in thirds of semitones, so that each middle third lies on a note."""
    thirds = pitch.reshape(len(pitch), PITCHES, 3)
    strength = thirds[:, 24:].sum((0, 1))
    offset = np.angle(strength @ np.exp(2j * np.pi * np.array([-1, 0, 1]) / 3)) / (2 * np.pi) * 3
    bins = np.arange(pitch.shape[1])
    return pitch @ np.maximum(1 - np.abs(bins[:, None] - bins - offset), 0).astype(np.float32)


def compute_spectra(blocks: Iterable[np.ndarray]) -> Spectra:
    """The spectra of mono audio at `RATE`, given in blocks of any size. The samples are never held whole."""
    mel_filters, pitch_filters = _filters()
    margin, inset, chunk = PITCH_FFT // 2, (PITCH_FFT - MEL_FFT) // 2, 100 * PITCH_HOP
    mels, pitches = [], []

    def analyse(samples: np.ndarray) -> None:
        window = torch.from_numpy(samples)
        mels.append(_power(window[inset:-inset], MEL_FFT, MEL_HOP, len(mel_filters)) @ mel_filters)
        pitches.append(_power(window, PITCH_FFT, PITCH_HOP, len(pitch_filters)).sqrt() @ pitch_filters)

    pending, length = np.zeros(margin, np.float32), 0
    for block in blocks:
        pending, length = np.concatenate([pending, block], dtype=np.float32), length + len(block)
        while len(pending) >= chunk + 2 * margin:
            analyse(pending[: chunk + 2 * margin - 1])
            pending = pending[chunk:]
    analyse(np.pad(pending, (0, margin)))

    mel, thirds = torch.cat(mels), _in_tune(torch.cat(pitches).numpy())
    power = float(mel.mean())
    thirds /= thirds.mean() + TINY
    return Spectra(
        mel.div_(power + TINY).add_(1e-7).log_().numpy(), thirds, length / RATE, power < SILENT_POWER
    )
