"""The reference captioner with a frozen CNN: pretrained encoders, and a linear classifier on top.

The encoders read each window alone, scaled to its own peak, and give an embedding for each quarter of it. A
saved classifier fits exactly these embeddings, so none of the encoders' constants may change.

The classifier scores every quarter. One quarter says little about the class, and the mean over a whole sound
says much, so a gated running mean pools the scores within each sound before the RNN encoder reads them.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sonoform.captions.backbones import (
    RESNET_BLOCKS,
    RESNET_MODEL,
    WHISPER_MODEL,
    WHISPER_WIDTH,
    ResNet,
    Whisper,
    has_bfloat16,
)
from sonoform.captions.front_end import BANDS, LONG_FFT, TINY, WHISPER_BANDS, WHISPER_FFT, LogMel
from sonoform.captions.reference.model import FRAME, HOP, WINDOW, ReferenceCaptioner, Windows, window_count

QUARTERS = 4  # in a window
QUARTER = WINDOW * FRAME // QUARTERS  # samples: 0.32 s
QUARTERS_IN_A_HOP = HOP * FRAME // QUARTER
WINDOWS_AT_ONCE = 16

TEXTURE_BANDS = 32
CHANGE_LAGS = (1, 4, 16)  # frames of 4 ms
ENVELOPES = 8  # groups of mel bands whose rhythm is measured
RHYTHM_EDGES = [1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128]  # cycles in a window
RESNET_TAPS = (3, 5)  # the blocks that are read
RESNET_TAP_SIZE = 2048  # channels times bands, in either
WHISPER_LAYERS = 2
WHISPER_OFFSET = 0.2  # puts the loudest bin where Whisper finds it in speech of ordinary level


def _by_quarter(frames: Tensor) -> Tensor:
    """(windows, frames, features) to (windows, QUARTERS, frames of a quarter, features), in float32."""
    return frames.float().unflatten(1, (QUARTERS, -1))


def _deviation(quarters: Tensor) -> Tensor:
    """The standard deviation within each quarter. `Tensor.std` takes several times as long."""
    return (quarters - quarters.mean(2, keepdim=True)).square_().mean(2).sqrt_()


class _TextureEmbedder(nn.Module):
    """A sound's spectrum, how fast that changes, and its rhythm from 0.8 to 125 Hz. It has no weights."""

    sizes = (TEXTURE_BANDS * (3 + len(CHANGE_LAGS)) + ENVELOPES * len(RHYTHM_EDGES),)

    def __init__(self) -> None:
        super().__init__()
        self.mel = LogMel(TEXTURE_BANDS, size=256, hop=64, depth=60)

    def forward(self, windows: Tensor) -> list[Tensor]:
        mel = self.mel(windows)[..., :-1].mT
        quarters = _by_quarter(mel)
        parts = [quarters.mean(2), _deviation(quarters), quarters.amax(2)]
        for lag in CHANGE_LAGS:
            change = (quarters[:, :, lag:] - quarters[:, :, :-lag]).abs().mean(2)
            parts.append((change + 1e-2).log())

        envelopes = (10**mel).unflatten(2, (ENVELOPES, -1)).mean(3)
        modulation = envelopes / envelopes.mean(1, keepdim=True) - 1
        rhythm = torch.fft.rfft(modulation, dim=1).abs().square() / mel.shape[1]
        for band in rhythm.tensor_split(RHYTHM_EDGES, dim=1)[1:]:
            power = band.mean(1, keepdim=True)
            parts.append((power + 1e-3).log().expand(-1, QUARTERS, -1))
        return [torch.cat(parts, 2)]


class _ResNetEmbedder(nn.Module):
    """ResNet-18's maps of a mel image, with the frequency axis kept."""

    sizes = (RESNET_TAP_SIZE,) * len(RESNET_TAPS)

    def __init__(self) -> None:
        super().__init__()
        self.mel = LogMel(BANDS, LONG_FFT, FRAME)
        self.network = ResNet(RESNET_BLOCKS)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, windows: Tensor) -> list[Tensor]:
        maps = self.network.stages(2 * self.mel(windows)[:, None, :, :-1])
        frames = [maps[block].permute(0, 3, 2, 1).flatten(2) for block in RESNET_TAPS]
        return [_by_quarter(tap).mean(2).sqrt() for tap in frames]  # the root compresses large values


class _WhisperEmbedder(nn.Module):
    """The standard deviation of each hidden unit in Whisper's first layers: a better feature than a mean."""

    sizes = (4 * WHISPER_WIDTH,) * WHISPER_LAYERS

    def __init__(self) -> None:
        super().__init__()
        self.mel = LogMel(WHISPER_BANDS, WHISPER_FFT, FRAME // 2, equal_area=True)
        self.network = Whisper(WHISPER_BANDS, WHISPER_WIDTH, WHISPER_LAYERS)

    def forward(self, windows: Tensor) -> list[Tensor]:
        _, *layers = self.network(self.mel(windows)[..., :-1] + WHISPER_OFFSET)
        return [_deviation(_by_quarter(layer)).sqrt() for layer in layers]


class WindowEncoders(nn.Module):
    """Turns a recording into a vector for every 0.32 s. Training never changes it.

    Args:
        pretrained: Use the starts of ResNet-18 and of Whisper too, and not only statistics of the spectrum.
            Their weights are random until `load`.

    Attributes:
        sizes: The lengths of the parts of a vector, each from one layer of one encoder.
    """

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        encoders: dict[str, _TextureEmbedder | _ResNetEmbedder | _WhisperEmbedder] = {
            "texture": _TextureEmbedder()
        }
        if pretrained:
            encoders |= {"resnet": _ResNetEmbedder(), "whisper": _WhisperEmbedder()}
        self.sizes = [size for encoder in encoders.values() for size in encoder.sizes]
        self.encoders = nn.ModuleDict(encoders)
        self.requires_grad_(False).eval()

    def load(self) -> None:
        """Give ResNet-18 and Whisper, if they are used, their weights from the hub."""
        for encoder in self.encoders.values():
            if isinstance(encoder, _ResNetEmbedder):
                encoder.network.load(RESNET_MODEL)
            elif isinstance(encoder, _WhisperEmbedder):
                encoder.network.load(WHISPER_MODEL)

    def train(self, mode: bool = True) -> Self:
        """Stay in eval mode whatever the `mode`, so that the batch statistics are frozen too."""
        return super().train(False)

    def forward(self, samples: np.ndarray) -> Tensor:
        """Encode every window of one recording.

        Args:
            samples: (channels, samples) at `RATE`, of any level.

        Returns:
            (quarters, features) in float32: for each quarter, the mean over the windows that hold it.
        """
        device = next(self.buffers()).device
        count = window_count(samples.shape[1])
        missing = ((count - 1) * HOP + WINDOW) * FRAME - samples.shape[1]
        audio = functional.pad(torch.tensor(samples, dtype=torch.float32, device=device), (0, missing))
        windows = audio.unfold(1, WINDOW * FRAME, HOP * FRAME).transpose(0, 1)
        with torch.autocast(device.type, enabled=device.type == "cpu" and has_bfloat16()):
            vectors = torch.cat([self._encode(some) for some in windows.split(WINDOWS_AT_ONCE)])

        first_halves, second_halves = vectors.split(QUARTERS_IN_A_HOP, dim=1)
        shared = (second_halves[:-1] + first_halves[1:]) / 2
        return torch.cat([first_halves[:1], shared, second_halves[-1:]]).flatten(0, 1)

    def _encode(self, windows: Tensor) -> Tensor:
        """(windows, channels, samples) to (windows, QUARTERS, features)."""
        return torch.cat([part for encoder in self.encoders.values() for part in encoder(windows)], 2)


PRETRAINED = "pretrained"
TEXTURE = "texture"
FROZEN_CNNS = (PRETRAINED, TEXTURE)

LEVELS = QUARTER // FRAME  # the last columns of a quarter: the level of each 20 ms
LEVEL_DEPTH = 100  # dB under the loudest moment at which a level is 0; the loudest is 1
LOUDNESS_WEIGHT = 4.0  # a quarter counts for e to the power of this times its level: half for 17 dB less

COMPARED_SPANS = (1, 2, 4)  # quarters on either side of a possible change whose scores are compared
GATES = 4  # whether the last sound goes on, this quarter's weight, the inverse temperature, and activity
GATE_WIDTH = 64
GATE_KERNEL = 5
GATE_LAYERS = 3
GATE_REACH = GATE_LAYERS * (GATE_KERNEL // 2)  # quarters
SHARPNESS = 15.0  # turns ridge regression scores into logits; the right class scores about 0.5
NEW_SPANS = (1, 4)  # quarters after one, in which a sound is looked for again
CHANGE_FEATURES = 2 + 2 * len(NEW_SPANS)
EMBEDDING_GAIN = 3.0  # probabilities are smaller than the inputs that a layer is initialised for
SCORE_NOISE = 0.04  # in training, so that the RNNs cannot memorise each clip's scores
IGNORED = -1e4  # a logit that no softmax chooses


def quarter_levels(samples: np.ndarray, quarters: int) -> Tensor:
    """Measure a recording's level every 20 ms.

    Args:
        samples: (channels, samples) at `RATE`.
        quarters: How many cover it.

    Returns:
        (quarters, LEVELS), in proportion to decibels: 1 at its loudest moment and 0 in silence.
    """
    power = torch.tensor(samples, dtype=torch.float32).square().sum(0)
    power = functional.pad(power, (0, quarters * QUARTER - len(power))).view(quarters, LEVELS, FRAME).mean(2)
    decibels = 10 * (power / power.max().clamp(min=TINY)).log10()
    return (1 + decibels / LEVEL_DEPTH).clamp(min=0)


def log_loudness(levels: Tensor) -> Tensor:
    """Return the log of each quarter's weight in the mean over a sound, from (..., LEVELS) `levels`."""
    return LOUDNESS_WEIGHT * levels.amax(-1)


class LinearClassifier(nn.Module):
    """Scores the classes. Its weights are solved for, and no optimiser changes them.

    Args:
        features: The length of a vector.
        classes: How many there are.
    """

    centre: Tensor  # (features,)
    scale: Tensor  # (features,)
    weight: Tensor  # (classes, features)
    bias: Tensor  # (classes,)

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("weight", torch.zeros(classes, features))
        self.register_buffer("bias", torch.zeros(classes))

    def forward(self, vectors: Tensor) -> Tensor:
        """Map (rows, features) `vectors` to (rows, classes) scores, in full precision even under autocast."""
        with torch.autocast(vectors.device.type, enabled=False):
            return functional.linear((vectors - self.centre) / self.scale, self.weight, self.bias)


def _similarity(scores: Tensor, span: int) -> Tensor:
    """(batch, quarters): the cosine between the scores of `span` quarters before each, and from it on."""
    sums = functional.pad(scores, (0, 0, span, span - 1)).unfold(1, span, 1).sum(3)
    return functional.cosine_similarity(sums[:, :-span], sums[:, span:], dim=2)


class GatedPooling(nn.Module):
    """A running mean of the scores, in both directions, with a gate that closes between two sounds.

    The gates see the levels, and how alike neighbouring scores are, but not which classes score.

    Args:
        enabled: If false, each quarter keeps its own scores, and the gates only scale them and find silence.
    """

    def __init__(self, enabled: bool = True) -> None:
        super().__init__()
        self.enabled = enabled
        self.gates = nn.Sequential()
        inputs = LEVELS + 1 + len(COMPARED_SPANS)
        for _ in range(GATE_LAYERS):
            self.gates.extend([nn.Conv1d(inputs, GATE_WIDTH, GATE_KERNEL), nn.GELU()])
            inputs = GATE_WIDTH
        self.gates.append(nn.Conv1d(GATE_WIDTH, GATES, 1))

    def forward(self, scores: Tensor, levels: Tensor, lengths: Sequence[int]) -> Tensor:
        """Identify the sound in each quarter.

        Args:
            scores: (batch, quarters, classes), filled with zeros.
            levels: (batch, quarters, LEVELS), filled with zeros.
            lengths: The quarters of each recording.

        Returns:
            (batch, quarters, classes + 1) log probabilities. The last class is silence.
        """
        weighted = scores * levels.amax(2, keepdim=True)  # so that silence is similar to no sound
        similarity = torch.stack([_similarity(weighted, span) for span in COMPARED_SPANS], 2)
        features = torch.cat([levels, weighted.amax(2, keepdim=True), similarity], 2)
        # Only the input is padded, so that the end of a recording is the same in any batch.
        gates = self.gates(functional.pad(features.mT, (GATE_REACH, GATE_REACH)))
        keep, weight_logit, sharpness, activity_logit = gates.float().unbind(1)

        # The recurrence, unrolled: a quarter reaches another through the product of the gates between them.
        kept = functional.logsigmoid(keep).cumsum(1)
        reach = -(kept[:, :, None] - kept[:, None]).abs()
        places = torch.arange(scores.shape[1], device=scores.device)
        is_padding = places >= places.new_tensor(lengths)[:, None]
        weights = (weight_logit + log_loudness(levels)).masked_fill(is_padding, IGNORED)
        pooled = (reach + weights[:, None]).softmax(2) @ scores if self.enabled else scores

        logits = pooled * SHARPNESS * 2 * sharpness[..., None].sigmoid()
        sound = logits.log_softmax(2) + functional.logsigmoid(activity_logit)[..., None]
        silence = functional.logsigmoid(-activity_logit)[..., None]
        return torch.cat([sound, silence], 2)


class FrozenCnnCaptioner(ReferenceCaptioner):
    """Embeds each window by the sounds that are active in its four quarters.

    Args:
        labels: The classes.
        lang: The language that it writes, "ja" or "en".
        cnn: "pretrained" for ResNet-18, Whisper and statistics of the spectrum; "texture" for only the last.
        hidden: The size of its vectors.
        gated_pooling: Whether the scores are averaged within each sound.
    """

    span = QUARTER
    span_hop = QUARTER

    def __init__(
        self, labels: Sequence[str], lang: str, cnn: str, hidden: int, gated_pooling: bool = True
    ) -> None:
        super().__init__(labels, lang, hidden)
        self.cnn = WindowEncoders(pretrained=cnn == PRETRAINED)
        self.classifier = LinearClassifier(sum(self.cnn.sizes), len(labels))
        self.pooling = GatedPooling(gated_pooling)
        self.embed = nn.Conv1d(len(labels), hidden, QUARTERS, stride=QUARTERS_IN_A_HOP)
        self.embed_changes = nn.Sequential(
            nn.Conv1d(CHANGE_FEATURES, GATE_WIDTH, QUARTERS, stride=QUARTERS_IN_A_HOP),
            nn.GELU(),
            nn.Conv1d(GATE_WIDTH, hidden, 1),
        )
        self.norm = nn.LayerNorm(hidden)

    def prepare(self, recordings: Sequence[np.ndarray]) -> tuple[Tensor, list[int]]:
        """Score each quarter of the (channels, samples) `recordings`, and return what `windows` takes."""
        frames = []
        for samples in recordings:
            scores = self.classifier(self.cnn(samples))
            levels = quarter_levels(samples, len(scores)).to(scores.device)
            frames.append(torch.cat([scores, levels], 1))
        return pad_sequence(frames, batch_first=True), [len(quarters) for quarters in frames]

    def windows(self, inputs: Tensor, lengths: Sequence[int]) -> Windows:
        """Embed each window of each recording, and identify its sounds.

        Args:
            inputs: (batch, quarters, classes + LEVELS): scores, then levels, filled with zeros.
            lengths: The quarters of each recording: an even number, and at least four.

        Returns:
            An embedding for each window, and logits for each quarter.
        """
        scores, levels = inputs.split([len(self.labels), LEVELS], 2)
        if self.training:
            scores = scores + SCORE_NOISE * torch.randn_like(scores[:, :1])  # which pooling cannot remove
        logits = self.pooling(scores, levels, lengths)
        logits_by_recording = _unpadded(logits, lengths)
        activity = pad_sequence([rows[:, :-1].exp() for rows in logits_by_recording], batch_first=True)
        embeddings = EMBEDDING_GAIN * self.embed(activity.mT) + self.embed_changes(_changes(activity).mT)
        embeddings = self.norm(embeddings.mT)
        counts = [(length - QUARTERS) // QUARTERS_IN_A_HOP + 1 for length in lengths]
        return Windows(_unpadded(embeddings, counts), logits_by_recording)


def _changes(activity: Tensor) -> Tensor:
    """(batch, quarters, CHANGE_FEATURES): the total class activity, and how much of it has ended soon after.

    An LSTM is slow to learn whether two of its inputs name the same class, so that is given as a feature.
    """
    features = [activity.sum(2), activity.amax(2)]
    for span in NEW_SPANS:
        after = functional.max_pool1d(functional.pad(activity[:, 1:].mT, (0, span)), span, stride=1).mT
        new = (activity - after).relu()
        features += [new.sum(2), new.amax(2)]
    return torch.stack(features, 2)


def _unpadded(batch: Tensor, lengths: Sequence[int]) -> list[Tensor]:
    return [rows[:length] for rows, length in zip(batch.unbind(), lengths, strict=True)]
