"""The detector's network in 0.2.0 and 0.3.0: the starts of ResNet-18 and of Whisper, then a BiLSTM."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoform.captions.backbones import RESNET_BLOCKS, WHISPER_WIDTH, ResNet, WhisperLayer
from sonoform.captions.front_end import FEATURES, WHISPER, WHISPER_BANDS
from sonoform.captions.network import (
    CHANNEL_SHARES,
    HOPS_IN_A_FRAME,
    INITIAL_LOGIT,
    MAX_POLYPHONY,
    Detections,
    DetectorNetwork,
    resnet_bands,
)

WHISPER_STRIDE = 2  # it reads every other frame of its own, which halves its cost
WHISPER_POOLING = 4  # of those frames, summed into one of 160 ms
LSTM_UNITS = 96  # the LSTM's units in each direction
CONTEXT_FRAMES = 12  # frames on either side whose mean is also an input of the label head
# The ResNet blocks that are read, with their channels and the frequency bands that they are summed into.
TAP_CHANNELS = {1: 64, 3: 128, 5: 256}
TAP_BANDS = {1: 4, 3: 8, 5: 8}


class _WhisperStart(nn.Module):
    """Whisper's stem, and its first layer up to the hidden units of the feed-forward block."""

    features = 5 * WHISPER_WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(WHISPER_BANDS, WHISPER_WIDTH, 3, padding=1)
        self.conv2 = nn.Conv1d(WHISPER_WIDTH, WHISPER_WIDTH, 3, stride=2 * WHISPER_STRIDE, padding=1)
        self.layers = nn.ModuleList([WhisperLayer(WHISPER_WIDTH)])
        del self.layers[0].fc2

    def forward(self, mel: Tensor) -> Tensor:
        """(batch, bands, frames of 10 ms) to (batch, frames of 160 ms, features)."""
        stem = functional.gelu(self.conv2(functional.gelu(self.conv1(mel)))).mT.contiguous()
        _, hidden = self.layers[0](stem + _positions(stem.shape[1], stem.device))
        return torch.cat([part.unflatten(1, (-1, WHISPER_POOLING)).sum(2) for part in (stem, hidden)], 2)


def _positions(frames: int, device: torch.device) -> Tensor:
    """(frames, WHISPER_WIDTH): Whisper's sinusoids, for the frames that are kept."""
    rates = torch.linspace(0, -math.log(10_000), WHISPER_WIDTH // 2, device=device).exp()
    angles = WHISPER_STRIDE * torch.arange(frames, device=device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)


class _UnitDropout(nn.Dropout):
    """Dropout with one mask for all the frames of a recording, since neighbouring frames are correlated."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames * super().forward(torch.ones_like(frames[:, :1])) if self.training else frames


class _Projection(nn.Module):
    def __init__(self, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(features)
        self.dropout = _UnitDropout(dropout)
        self.linear = nn.Linear(features, width)

    def forward(self, frames: Tensor, count: int) -> Tensor:
        """(batch, some frames, features) to (batch, count, width)."""
        normal = self.norm(frames.flatten(0, 1)).view_as(frames)
        return self.linear(self.dropout(normal)).float().repeat_interleave(count // frames.shape[1], 1)


class SoundNet(DetectorNetwork):
    """Reads `Spectrograms`, a multiple of 16 hops long, and gives a frame for every four.

    Args:
        inputs: The columns of a frame. It is unused, but every network takes it.
        labels: The number of classes.
        width: The size of a frame's state before the LSTM.
        dropout: On what the two encoders pass on, and before the classes.
    """

    columns = FEATURES

    def __init__(self, inputs: int, labels: int, width: int = 320, dropout: float = 0.15) -> None:
        super().__init__()
        self.resnet = ResNet(RESNET_BLOCKS, channel_shares=CHANNEL_SHARES)
        self.resnet.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.whisper = _WhisperStart()
        sizes = [*(TAP_CHANNELS[block] * bands for block, bands in TAP_BANDS.items()), self.whisper.features]
        self.projections = nn.ModuleList(_Projection(size, width, dropout) for size in sizes)
        self.norm = nn.Sequential(nn.LayerNorm(width), nn.GELU())
        self.lstm = nn.LSTM(width, LSTM_UNITS, batch_first=True, bidirectional=True)
        self.dropout = _UnitDropout(dropout)
        self.label_head = nn.Linear(2 * width + 2 * LSTM_UNITS, labels)
        self.time_head = nn.Linear(width + 2 * LSTM_UNITS, MAX_POLYPHONY + 2)
        nn.init.constant_(self.label_head.bias, INITIAL_LOGIT)

    def states(self, frames: Tensor) -> Tensor:
        """Compute the hidden states that the heads read.

        Args:
            frames: (batch, hops, FEATURES).

        Returns:
            (batch, hops / 4, size): the mean state around each frame, its own, and the LSTM's.
        """
        encoded = resnet_bands(self.resnet, frames, TAP_BANDS)
        encoded.append(self.whisper(frames[..., WHISPER].reshape(len(frames), -1, WHISPER_BANDS).mT))

        count = frames.shape[1] // HOPS_IN_A_FRAME
        parts = [project(part, count) for project, part in zip(self.projections, encoded, strict=True)]
        own = self.norm(torch.stack(parts).sum(0))
        time = torch.arange(count, device=frames.device)
        nearby = ((time[:, None] - time).abs() <= CONTEXT_FRAMES) / (2 * CONTEXT_FRAMES + 1)
        return torch.cat([(nearby @ own).float(), own, self.lstm(own)[0].float()], 2)

    def forward(self, frames: Tensor, lengths: Tensor) -> Detections:
        """Detect the sounds in (batch, hops, FEATURES) `frames`. All `lengths` are the whole."""
        states = self.states(frames)
        times = self.time_head(states[..., -self.time_head.in_features :])
        counts, changes = times.float().split([MAX_POLYPHONY, 2], 2)
        return Detections(self.label_head(self.dropout(states)).float(), counts, changes, states)
