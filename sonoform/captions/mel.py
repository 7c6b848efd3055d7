"""Mel spectrograms that do not depend on a recording's level."""

import torch
from torch import nn

from sonoform.captions import RATE
from sonoform.filterbank import mel_filters


class LogMel(nn.Module):
    """(batch, channels, samples) to (batch, bands, frames): 1 at an item's peak, -1 `depth` dB under it.

    Channels add as powers, so that neither a delay nor an opposite phase cancels anything.
    """

    window: torch.Tensor
    filters: torch.Tensor

    def __init__(self, bands: int, size: int, hop: int, depth: float = 80, equal_area: bool = False) -> None:
        super().__init__()
        self.hop, self.depth = hop, depth
        filters = mel_filters(size, RATE, bands, 0, RATE / 2, equal_area)
        self.register_buffer("window", torch.hann_window(size), persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, audio: torch.Tensor) -> torch.Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            size = len(self.window)
            frames = nn.functional.pad(audio, (size // 2, size // 2)).unfold(-1, size, self.hop)
            spectrum = torch.fft.rfft(frames * self.window)
            power = ((spectrum.real.square() + spectrum.imag.square()) @ self.filters).sum(1).transpose(1, 2)
            power = power / power.amax((1, 2), keepdim=True).clamp(min=1e-30)
            return power.clamp(min=10 ** (-self.depth / 10)).log10() * (20 / self.depth) + 1
