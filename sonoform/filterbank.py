"""Filter banks. Analysing does without torchaudio, which fails beside another build of torch."""

import math

import torch
from torch import nn

# Slaney's mel scale is linear up to 1 kHz and logarithmic above.
KNEE_HERTZ = 1000.0
KNEE_MELS = 15.0
LOG_STEP = math.log(6.4) / 27

BLOCK = 16  # neighbouring filters that are applied in one matrix product


def _hertz_to_mels(hertz: float) -> float:
    if hertz < KNEE_HERTZ:
        return hertz * KNEE_MELS / KNEE_HERTZ
    return KNEE_MELS + math.log(hertz / KNEE_HERTZ) / LOG_STEP


def _mels_to_hertz(mels: torch.Tensor) -> torch.Tensor:
    linear = mels * (KNEE_HERTZ / KNEE_MELS)
    logarithmic = KNEE_HERTZ * torch.exp(LOG_STEP * (mels - KNEE_MELS))
    return torch.where(mels < KNEE_MELS, linear, logarithmic)


def mel_filters(
    fft_size: int, rate: int, bands: int, lowest: float, highest: float, equal_area: bool = False
) -> torch.Tensor:
    """Triangular filters, evenly spaced on Slaney's mel scale.

    Args:
        fft_size: Samples in a frame of the spectrogram.
        rate: The sample rate in Hz.
        bands: The number of filters.
        lowest: Where the first filter starts, in Hz.
        highest: Where the last filter ends, in Hz.
        equal_area: Scale each filter to an area of 1, not to a peak of 1.

    Returns:
        (fft_size // 2 + 1, bands) weights.
    """
    edges = _mels_to_hertz(torch.linspace(_hertz_to_mels(lowest), _hertz_to_mels(highest), bands + 2))
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    frequencies = torch.linspace(0, rate // 2, fft_size // 2 + 1)[:, None]
    rising = (frequencies - left) / (centre - left)
    falling = (right - frequencies) / (right - centre)
    filters = torch.minimum(rising, falling).clamp(min=0)
    return filters * (2 / (right - left)) if equal_area else filters


class FilterBank(nn.Module):
    """Applies narrow filters, several times faster than one product with their mostly empty matrix.

    Args:
        filters: (bins, bands) weights. They are not saved with a model.
    """

    filters: torch.Tensor

    def __init__(self, filters: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("filters", filters, persistent=False)
        self.blocks = []  # the bins and the bands of each block of filters
        for first in range(0, filters.shape[1], BLOCK):
            bands = slice(first, first + BLOCK)
            used = filters[:, bands].any(1).nonzero().flatten().tolist()  # none, if all lie between two bins
            self.blocks.append((slice(min(used, default=0), max(used, default=0) + 1), bands))

    def forward(self, spectra: torch.Tensor) -> torch.Tensor:
        """Map (..., bins) `spectra` to (..., bands)."""
        return torch.cat([spectra[..., bins] @ self.filters[bins, bands] for bins, bands in self.blocks], -1)
