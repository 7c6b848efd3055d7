"""The voice detector: a CNN that gives, for every 0.2 s, logits of singing and of the sound being music."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoform.models.files import load_model, load_tensors, model_path
from sonoform.sections.features.frames import frame_count, sigmoid
from sonoform.sections.features.spectra import MEL_BANDS, Spectra, spectral_flux
from sonoform.sections.sliding_window import sliding_window

TASK = "voice"
WINDOW = 400  # steps in a sliding window
SHORTEST = 200  # mel frames; a shorter recording is looped, as the network needs some context

POOLING = 10  # mel frames to one step of the output
HEADS = ("voice", "music")

REFERENCE_SPAN = 15  # steps: the 3 s to which a level is relative
DYNAMIC_RANGE = 13  # natural log of power: 56 dB. Anything lower is dither or a codec artefact.
NEIGHBOURS = 6  # bands on either side, with which a partial is compared
LARGEST_CONTRAST = 6  # natural log of power: 26 dB
VIEWS = 2
PATCH = 2  # frames, and bands, that the first layer reads as one point
POOLED_BANDS = MEL_BANDS // PATCH // 8  # the convolutions halve them three times
DILATIONS = (1, 2, 4, 8)
REACH = 2 * (REFERENCE_SPAN // 2) + 2 + sum(DILATIONS)  # steps on either side that an output depends on


def _image_layer(inputs: int, outputs: int, band_stride: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride=(1, band_stride), padding=1)
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _time_layer(width: int, dilation: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation), nn.ReLU(), nn.Conv1d(width, width, 1)
    )


class VoiceNetwork(nn.Module):
    """Four convolutions over time and frequency, then residual ones over time.

    Args:
        width: Channels in the layers over time.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.width = width
        self.smoothing: Tensor
        self.register_buffer("smoothing", _smoothing(), persistent=False)
        self.image = nn.Sequential(
            _image_layer(VIEWS * PATCH**2, 16, band_stride=1),
            _image_layer(16, 32, band_stride=2),
            _image_layer(32, 32, band_stride=2),
            nn.AvgPool2d((POOLING // PATCH, 1)),
            _image_layer(32, 64, band_stride=2),
        )
        self.projection = nn.Linear(POOLED_BANDS * 64, width)
        self.time = nn.ModuleList(_time_layer(width, dilation) for dilation in DILATIONS)
        self.heads = nn.Linear(width, len(HEADS))

    def forward(self, mel: Tensor) -> Tensor:
        """Score every step.

        Args:
            mel: (batch, frames, MEL_BANDS) as in `Spectra`. The frames are a multiple of `POOLING`.

        Returns:
            (batch, frames / POOLING, len(HEADS)) logits.
        """
        with torch.autocast(mel.device.type, enabled=False):
            patches = _in_patches(_contrasts(mel, self.smoothing))
        # The channels stay last in memory, where a CPU convolves fastest.
        image = self.image(patches.permute(0, 3, 1, 2))
        states = self.projection(image.permute(0, 2, 3, 1).flatten(2)).mT
        for layer in self.time:
            states = states + layer(states)
        return self.heads(states.mT).float()


def _smoothing() -> Tensor:
    """(MEL_BANDS, MEL_BANDS): a triangular running mean over frequency."""
    bands = torch.arange(MEL_BANDS)
    weights = (NEIGHBOURS + 1 - (bands[:, None] - bands).abs()).clamp(min=0)
    return weights / weights.sum(0)


def _contrasts(mel: Tensor, smoothing: Tensor) -> list[Tensor]:
    """Each level relative to its mean over nearby seconds, and relative to its mean over nearby bands.

    Neither depends on loudness or equalisation. The first shows changes, and the second also sustained notes.
    """
    blocks = mel.unflatten(1, (-1, POOLING))  # (batch, steps, POOLING, bands)
    reach = REFERENCE_SPAN // 2
    loudest = functional.max_pool1d(blocks.amax((2, 3)), REFERENCE_SPAN, 1, reach)
    blocks = torch.maximum(blocks, loudest[:, :, None, None] - DYNAMIC_RANGE)
    usual = functional.avg_pool1d(blocks.mean(2).mT, REFERENCE_SPAN, 1, reach, count_include_pad=False).mT
    over_time = (blocks - usual[:, :, None]).clamp_(-LARGEST_CONTRAST, LARGEST_CONTRAST).div_(2)
    over_bands = blocks - blocks @ smoothing
    return [over_time.flatten(1, 2), over_bands.flatten(1, 2)]


def _in_patches(views: list[Tensor]) -> Tensor:
    """Fold (batch, frames, bands) `views` into (batch, frames / PATCH, bands / PATCH, VIEWS * PATCH ** 2)."""
    # Each pair of bands is copied as one complex number, which is several times faster.
    pairs = [torch.view_as_complex(view.unflatten(2, (-1, PATCH))) for view in views]
    rows = [view[:, frame::PATCH] for view in pairs for frame in range(PATCH)]
    return torch.view_as_real(torch.stack(rows, 3)).flatten(3)


class Detection(NamedTuple):
    """The detector's output for each step of `POOLING` mel frames, which is one frame of the features."""

    voice: np.ndarray  # (steps,) logits that someone sings or raps
    music: np.ndarray  # (steps,) logits that the sound is music
    decibels: np.ndarray  # (steps,) the level, against the recording's mean
    flux: np.ndarray  # (steps, POOLING) the spectral flux of each mel frame

    @property
    def voice_probabilities(self) -> np.ndarray:
        """(steps,) probabilities."""
        return sigmoid(self.voice)

    def first(self, steps: int) -> "Detection":
        """Return only the first so many `steps`."""
        return Detection._make(column[:steps] for column in self)


def load_detector(model: str | Path | None = None) -> VoiceNetwork:
    """Read a `model` file or run folder, or with None the shipped detector."""
    path = model_path(model, TASK)
    tensors, description = load_model(path, TASK)
    network = VoiceNetwork(description["width"])
    load_tensors(network, tensors, path)
    return network.eval()


@cache
def _shipped_detector() -> VoiceNetwork:
    return load_detector()


@torch.inference_mode()
def detect(mel: np.ndarray, network: VoiceNetwork | None = None) -> Detection:
    """Run the detector over a recording, in memory that does not grow with it.

    Args:
        mel: (frames, MEL_BANDS), as in `Spectra`.
        network: By default the shipped one.

    Returns:
        The output for ceil(frames / POOLING) steps.
    """
    network = network or _shipped_detector()
    steps = math.ceil(len(mel) / POOLING)
    if len(mel) < SHORTEST:
        looped = detect(np.pad(mel, ((0, SHORTEST - len(mel)), (0, 0)), "wrap"), network)
        return looped.first(steps)

    def predict(window: np.ndarray) -> list[np.ndarray]:
        frames = torch.from_numpy(window).to(network.smoothing.device)
        voice, music = network(frames[None])[0].T
        decibels = 10 * frames.view(len(voice), -1).exp().mean(1).log10()
        flux = spectral_flux(frames).view(-1, POOLING)
        return [output.cpu().numpy() for output in (voice, music, decibels, flux)]

    return Detection._make(sliding_window(predict, mel, WINDOW, REACH, POOLING))


def detect_voice(spectra: Spectra, network: VoiceNetwork | None = None) -> Detection:
    """Run a `network`, by default the shipped one, with a step for each frame of the song's features."""
    return detect(spectra.mel, network).first(frame_count(spectra.duration))
