"""The sound event detector's network: a backbone that gives hidden states, and heads that read them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoform.captions import RATE
from sonoform.captions.backbones import RESNET_MODEL, ResNet
from sonoform.captions.front_end import BANDS, HOP, IMAGE
from sonoform.models.choices import backbone_width

HOPS_IN_A_FRAME = 4
FRAME = HOPS_IN_A_FRAME * HOP  # samples for each frame of output: 80 ms
FRAME_SECONDS = FRAME / RATE
MAX_POLYPHONY = 3  # the most sounds that are told apart at one time

INITIAL_LOGIT = -5.0  # of every class, since a class is absent from most frames
CHANNEL_SHARES = (0.7, 0.3)  # of ResNet's first filters, for the spectrograms with long and with short frames
RESNET_CHANNELS = (64, 128, 256)  # of its blocks, whose frames are 80, 160 and 320 ms long
POOLED_BANDS = 8  # into which each block's frequency axis is averaged
HEADS = 4
HEAD_SIZE = 48
FEED_FORWARD = 1024
TIMING_WIDTH = 96
TIMING_KERNEL = 5  # frames
DISTILLED_FRAMES = 7  # over which the distillation head is averaged, since a teacher has no finer times


class Detections(NamedTuple):
    """A network's outputs for each frame. Only `labels` is required; the others improve the results."""

    labels: Tensor  # (batch, frames, classes) the logit of each class being active
    counts: Tensor | None = None  # (batch, frames, MAX_POLYPHONY) logits of at least 1, 2, ... active sounds
    changes: Tensor | None = None  # (batch, frames, 2) logits of an onset and of an offset
    embeddings: Tensor | None = None  # (batch, frames, size) what the classes are predicted from
    distilled: Tensor | None = None  # (batch, frames, classes) the logits that a teacher would give


class DetectorNetwork(nn.Module):
    """A network of ours. Its weights are stored in 8 bits, and classes can be added to its last layer.

    Attributes:
        columns: How many of the columns of `Spectrograms` it reads.
        label_head: Maps `Detections.embeddings` to `Detections.labels`.
    """

    columns: int
    label_head: nn.Linear


def resnet_bands(resnet: ResNet, frames: Tensor, bands: dict[int, int]) -> list[Tensor]:
    """Run a ResNet on spectrograms, and sum the outputs of some of its blocks into a few frequency bands.

    Args:
        resnet: With two input channels.
        frames: (batch, hops, columns) from `Spectrograms`.
        bands: For the index of each block that is wanted, how many bands it is to have.

    Returns:
        For each of those blocks (batch, its frames, bands * its channels).
    """
    image = frames[..., IMAGE].unflatten(2, (2, BANDS)).permute(0, 2, 3, 1)
    maps = resnet.stages(image.contiguous(memory_format=torch.channels_last))
    summed = []
    for block, count in bands.items():
        rows = maps[block].permute(0, 2, 3, 1)  # as it lies in memory
        summed.append(rows.unflatten(1, (count, -1)).sum(2).transpose(1, 2).flatten(2))
    return summed


class _TransformerLayer(nn.Module):
    """A pre-norm Transformer layer whose attention is narrower than its stream."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.queries_keys_values = nn.Linear(width, 3 * HEADS * HEAD_SIZE)
        self.attention_output = nn.Linear(HEADS * HEAD_SIZE, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, FEED_FORWARD), nn.ReLU(), nn.Linear(FEED_FORWARD, width)
        )

    def forward(self, states: Tensor, bias: Tensor) -> Tensor:
        projected = self.queries_keys_values(self.attention_norm(states))
        queries, keys, values = projected.unflatten(2, (3, HEADS, HEAD_SIZE)).permute(2, 0, 3, 1, 4)
        weights = (queries @ keys.mT * HEAD_SIZE**-0.5 + bias).softmax(3)
        states = states + self.attention_output((weights @ values).transpose(1, 2).flatten(2))
        return states + self.feed_forward(states)


def _alibi(states: Tensor) -> Tensor:
    """(HEADS, frames, frames) penalties on attention that grow with distance (ALiBi; Press et al., 2022).

    With no other positions, a network that trains on 5 s also works on longer windows.
    """
    time = torch.arange(states.shape[1], device=states.device)
    slopes = 0.25 ** torch.arange(HEADS, device=states.device)
    return (-slopes[:, None, None] * (time[:, None] - time).abs()).to(states.dtype)


class ResNetTransformer(nn.Module):
    """The default backbone: the first block of three layers of ResNet-18, then a Transformer over time.

    Args:
        width: The size of a hidden state.
        layers: Of the Transformer, whose frames are 160 ms long.
    """

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.resnet = ResNet(len(RESNET_CHANNELS), blocks_per_layer=1, channel_shares=CHANNEL_SHARES)
        self.resnet.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.projections = nn.ModuleList(nn.Linear(POOLED_BANDS * size, width) for size in RESNET_CHANNELS)
        self.layers = nn.ModuleList(_TransformerLayer(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, hops, columns) `frames`, a multiple of 16 hops long, to (batch, hops / 4, width)."""
        return self._mix(*self._project(frames))

    def layer_embeddings(self, frames: Tensor) -> Tensor:
        """Map the same `frames` to (batch, hops / 4, 3 * width): two ResNet blocks' outputs, and the states.

        The last layers keep little but the classes. Earlier ones also tell apart sounds that have no class.
        """
        fine, middle, coarse = self._project(frames)
        states = self._mix(fine, middle, coarse)
        layers = torch.stack([middle.repeat_interleave(2, 1), coarse.repeat_interleave(4, 1), states], 2)
        return functional.layer_norm(layers.float(), layers.shape[3:]).flatten(2)  # so that all count alike

    def _project(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each ResNet block's output as (batch, its frames, width)."""
        fine, middle, coarse = resnet_bands(self.resnet, frames, dict.fromkeys(range(3), POOLED_BANDS))
        fine = self.projections[0](fine / 4)  # the sum of 4 bands becomes their mean
        return fine, self.projections[1](middle / 2), self.projections[2](coarse)

    def _mix(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        states = fine.unflatten(1, (-1, 2)).mean(2) + middle + coarse.repeat_interleave(2, 1)
        bias = _alibi(states)
        for layer in self.layers:
            states = layer(states, bias)
        return self.norm(states.repeat_interleave(2, 1) + fine)


def class_head(embedding_size: int, classes: int) -> nn.Linear:
    """A layer that maps an embedding to the logit of each class, initialised to predict absence."""
    head = nn.Linear(embedding_size, classes)
    nn.init.constant_(head.bias, INITIAL_LOGIT)
    return head


class BackboneDetector(nn.Module):
    """Heads that predict the classes, the number of sounds, and onsets and offsets from a backbone's states.

    Args:
        inputs: The columns of a frame.
        labels: The number of classes.
        backbone: Maps (batch, hops, inputs) and their lengths to (batch, frames, width), at any frame rate.
        width: Of those hidden states. By default it is found by running the backbone.
        embedding_size: Of the layer before the classes.
        distilled: Whether a second head predicts a teacher's logits of the classes, as in DeiT (Touvron et
            al., 2021). It is on by default when the data has a teacher.
    """

    def __init__(
        self,
        inputs: int,
        labels: int,
        backbone: Any,
        width: int | None = None,
        embedding_size: int = 768,
        distilled: bool = False,
    ) -> None:
        super().__init__()
        width = width or backbone_width(backbone, inputs)
        self.backbone = backbone
        self.embed = nn.Linear(width, embedding_size)
        self.label_head = class_head(embedding_size, labels)
        self.distillation_head = class_head(embedding_size, labels) if distilled else None
        self.timing = nn.Conv1d(width, TIMING_WIDTH, TIMING_KERNEL, padding="same")
        self.time_head = nn.Linear(TIMING_WIDTH, MAX_POLYPHONY + 2)

    def forward(self, frames: Tensor, lengths: Tensor) -> Detections:
        """Detect the sounds in (batch, hops, columns) `frames`, which have no padding."""
        states = self.backbone(frames, lengths)
        embeddings = functional.relu(self.embed(states))
        timing = functional.relu(self.timing(states.mT)).mT
        counts, changes = self.time_head(timing).float().split([MAX_POLYPHONY, 2], 2)
        found = Detections(self.label_head(embeddings).float(), counts, changes, embeddings)
        if self.distillation_head is None:
            return found
        distilled = self.distillation_head(embeddings).float().mT
        smoothed = functional.avg_pool1d(
            distilled, DISTILLED_FRAMES, 1, DISTILLED_FRAMES // 2, count_include_pad=False
        )
        return found._replace(distilled=smoothed.mT)


class EventNet(BackboneDetector, DetectorNetwork):
    """Our backbone with those heads, which predict every 80 ms.

    Args:
        inputs: The columns of a frame. It is unused, but every network takes it.
        labels: The number of classes.
        width: The size of the backbone's hidden states.
        layers: Of the backbone's Transformer.
        embedding_size: Of the layer before the classes.
        distilled: Whether it has a distillation head.
    """

    columns = IMAGE.stop

    def __init__(
        self,
        inputs: int,
        labels: int,
        width: int = 384,
        layers: int = 2,
        embedding_size: int = 768,
        distilled: bool = False,
    ) -> None:
        super().__init__(inputs, labels, ResNetTransformer(width, layers), width, embedding_size, distilled)

    def load_pretrained(self) -> None:
        """Give the ResNet its ImageNet weights from the hub."""
        self.backbone.resnet.load(RESNET_MODEL)
