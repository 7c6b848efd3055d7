"""Mel spectrograms that do not depend on a recording's level."""

import torch
from torch import nn
from torch.nn import functional

from sonoform.captions import RATE
from sonoform.filterbank import mel_filters

TINY = 1e-30


class LogMel(nn.Module):
    """A log mel spectrogram, scaled to 1 at each item's peak and to -1 at `depth` dB under it.

    Channels add as powers, so that neither a delay nor an opposite phase cancels anything.

    Args:
        bands: Mel bands, from 0 Hz to half of `RATE`.
        size: Samples in a frame.
        hop: Samples from one frame to the next.
        depth: The range in dB. Anything fainter is -1 too.
        equal_area: Give each filter an area of 1, as Whisper does, and not a peak of 1.
    """

    window: torch.Tensor
    filters: torch.Tensor

    def __init__(self, bands: int, size: int, hop: int, depth: float = 80, equal_area: bool = False) -> None:
        super().__init__()
        self.hop = hop
        self.depth = depth
        filters = mel_filters(size, RATE, bands, 0, RATE / 2, equal_area)
        self.register_buffer("window", torch.hann_window(size), persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, audio: torch.Tensor) -> torch.Tensor:
        """Compute the spectrogram, in full precision even under autocast.

        Args:
            audio: (batch, channels, samples) at `RATE`.

        Returns:
            (batch, bands, samples // hop + 1). Frame i is centred on sample i * hop.
        """
        with torch.autocast(audio.device.type, enabled=False):
            size = len(self.window)
            padded = functional.pad(audio, (size // 2, size // 2))
            frames = padded.unfold(-1, size, self.hop)
            spectrum = torch.fft.rfft(frames * self.window)
            power = spectrum.real.square() + spectrum.imag.square()
            mel = (power @ self.filters).sum(1).transpose(1, 2)

            peak = mel.amax((1, 2), keepdim=True).clamp(min=TINY)
            floor = 10 ** (-self.depth / 10)
            bels = (mel / peak).clamp(min=floor).log10()  # from -depth / 10 to 0
            return bels * (20 / self.depth) + 1
