"""Log-mel front ends. Each is scaled to its input's peak, so the recording level does not matter."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoform.captions import RATE
from sonoform.filterbank import FilterBank, mel_filters

HOP = 320  # samples: 20 ms
BANDS = 128
LONG_FFT = 1024  # 64 ms, which resolves pitch
SHORT_FFT = 128  # 8 ms, which resolves drops, clicks and crackle
SHORT_FRAMES = 4  # in a hop
WHISPER_BANDS = 80
WHISPER_FFT = 400
WHISPER_FRAMES = 2  # in a hop

# The columns of a frame.
IMAGE = slice(0, 2 * BANDS)  # long frames, then short ones
WHISPER = slice(IMAGE.stop, IMAGE.stop + WHISPER_FRAMES * WHISPER_BANDS)
FEATURES = WHISPER.stop

DEPTH = 8.0  # powers of ten below a window's loudest bin at which each spectrogram is floored
TINY = 1e-30


class Spectrograms(nn.Module):
    """Three mel spectrograms: with long frames, with short frames max-pooled over each hop, and Whisper's.

    Rain, a stream, applause and a fire have much the same spectrum. They differ in how sharp their
    transients are, which a long frame smears.

    Args:
        columns: `FEATURES`, or `IMAGE.stop` to spare computing Whisper's input.
    """

    short_filters: Tensor

    def __init__(self, columns: int = FEATURES) -> None:
        super().__init__()
        self.columns = columns
        long = mel_filters(LONG_FFT, RATE, BANDS, 0, RATE / 2)
        # A short frame has fewer bins than there are bands, so its spectrum is interpolated first.
        bins = torch.eye(SHORT_FFT // 2 + 1)[None]
        interpolation = nn.functional.interpolate(bins, len(long), mode="linear", align_corners=True)[0]
        short = interpolation @ long * (LONG_FFT / SHORT_FFT)
        whisper = mel_filters(WHISPER_FFT, RATE, WHISPER_BANDS, 0, RATE / 2, equal_area=True)
        self.long_filters = FilterBank(long)
        self.register_buffer("short_filters", short, persistent=False)
        self.whisper_filters = FilterBank(whisper)

    def forward(self, audio: Tensor) -> Tensor:
        """Compute the spectrograms.

        Args:
            audio: (batch, samples) at `RATE`, a whole number of hops.

        Returns:
            (batch, samples / HOP, columns). The `IMAGE` columns run from -2 to about 2, like a normalised
            image. The `WHISPER` columns run from -0.8 to 1.2, as Whisper's do for speech of ordinary level.
        """
        with torch.autocast(audio.device.type, enabled=False):
            audio = audio / (audio.abs().amax(1, keepdim=True) + TINY)
            long = self.long_filters(_power(audio, LONG_FFT, HOP))
            short = _power(audio, SHORT_FFT, HOP // SHORT_FRAMES)
            short = short.unflatten(1, (-1, SHORT_FRAMES)).amax(2) @ self.short_filters
            image = _log_relative(torch.cat([long, short], 2), long) / 2 + 2
            if self.columns == IMAGE.stop:
                return image

            whisper = self.whisper_filters(_power(audio, WHISPER_FFT, HOP // WHISPER_FRAMES))
            whisper = _log_relative(whisper, whisper) / 4 + 1.2
            return torch.cat([image, whisper.view(*image.shape[:2], -1)], 2)


def _power(audio: Tensor, size: int, hop: int) -> Tensor:
    """(batch, samples / hop, size / 2 + 1): frame i is centred on the middle of hop i."""
    margin = (size - hop) // 2
    return _frame_powers(functional.pad(audio, (margin, margin)), size, hop)


def _frame_powers(audio: Tensor, size: int, hop: int) -> Tensor:
    """(..., frames, size / 2 + 1): the power spectra of (..., samples) `audio` under a Hann window."""
    frames = audio.unfold(-1, size, hop) * torch.hann_window(size, device=audio.device)
    real, imaginary = torch.view_as_real(torch.fft.rfft(frames)).square_().unbind(-1)
    return real + imaginary


def _log_relative(power: Tensor, reference: Tensor) -> Tensor:
    """The common log of `power` over each item's loudest bin in `reference`, down to -DEPTH."""
    loudest = reference.amax((1, 2), keepdim=True) + TINY
    return (power / loudest).clamp_(min=10**-DEPTH).log10_()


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

    def __init__(self, bands: int, size: int, hop: int, depth: float = 80, equal_area: bool = False) -> None:
        super().__init__()
        self.hop = hop
        self.depth = depth
        self.size = size
        self.filters = FilterBank(mel_filters(size, RATE, bands, 0, RATE / 2, equal_area))

    def forward(self, audio: torch.Tensor) -> torch.Tensor:
        """Compute the spectrogram, in full precision even under autocast.

        Args:
            audio: (batch, channels, samples) at `RATE`.

        Returns:
            (batch, bands, samples // hop + 1). Frame i is centred on sample i * hop.
        """
        with torch.autocast(audio.device.type, enabled=False):
            padded = functional.pad(audio, (self.size // 2, self.size // 2))
            mel = self.filters(_frame_powers(padded, self.size, self.hop).sum(1)).mT

            peak = mel.amax((1, 2), keepdim=True).clamp(min=TINY)
            floor = 10 ** (-self.depth / 10)
            bels = (mel / peak).clamp(min=floor).log10()  # from -depth / 10 to 0
            return bels * (20 / self.depth) + 1
