"""The first layers of ResNet-18 and of Whisper.

Early layers transfer to everyday sound better than late ones, so only those are built and read. They are
written out here because importing timm or transformers takes longer than captioning ten minutes of audio.
Attributes have the names that the published weights use.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from sonoform.models.hub import read_tensors

RESNET_MODEL = "timm/resnet18.a1_in1k"
RESNET_BLOCKS = 6  # of eight; the last two are most of its weights, and transfer less well to sound
WHISPER_MODEL = "openai/whisper-tiny"
WHISPER_WIDTH = 384
RESNET_STEM_CHANNELS = 64
WHISPER_HEAD_SIZE = 64
WHISPER_POSITIONS = 1500  # 30 s, in frames of 20 ms
WHISPER_EXPANSION = 4  # hidden units of a feed-forward block for each unit of the stream


def has_bfloat16() -> bool:
    """Whether this processor computes in bfloat16, which makes these layers twice as fast."""
    return bool(torch.backends.mkldnn.enabled and torch.cpu.get_capabilities().get("avx512_bf16"))


def conv_stack(channels: Sequence[int], strides: Sequence[tuple[int, int]]) -> nn.Sequential:
    """3 x 3 convolutions, each with batch norm and a ReLU.

    Args:
        channels: Each convolution's output channels.
        strides: Each convolution's strides over bands and over frames.

    Returns:
        A network for images of shape (batch, 1, bands, frames).
    """
    layers = nn.Sequential()
    for (inputs, outputs), stride in zip(pairwise([1, *channels]), strides, strict=True):
        layers.append(nn.Conv2d(inputs, outputs, 3, stride=stride, padding=1, bias=False))
        layers.append(nn.BatchNorm2d(outputs))
        layers.append(nn.ReLU(inplace=True))
    return layers


class _BasicBlock(nn.Module):
    """Two 3 x 3 convolutions and a shortcut around them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride=stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride=stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        residual = self.bn1(self.conv1(image)).relu_()
        residual = self.bn2(self.conv2(residual))
        return residual.add_(self.downsample(image)).relu_()


class ResNet(nn.Module):
    """The start of ResNet-18, for a spectrogram. Its weights are random until `load`.

    Args:
        depth: How many blocks to build.
        blocks_per_layer: 2 as in ResNet-18, or 1 to keep only the first block of each layer.
        channel_shares: For each channel of the image, its share of the pretrained first filters.
    """

    def __init__(
        self, depth: int, blocks_per_layer: int = 2, channel_shares: Sequence[float] = (1.0,)
    ) -> None:
        super().__init__()
        self.blocks_per_layer = blocks_per_layer
        self.channel_shares = channel_shares
        self.conv1 = nn.Conv2d(len(channel_shares), RESNET_STEM_CHANNELS, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(RESNET_STEM_CHANNELS)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.blocks = nn.ModuleList()
        inputs = RESNET_STEM_CHANNELS
        for index in range(depth):
            # Each new layer doubles the channels, and halves both axes.
            outputs = RESNET_STEM_CHANNELS * 2 ** (index // blocks_per_layer)
            self.blocks.append(_BasicBlock(inputs, outputs))
            inputs = outputs

    def load(self, model: str) -> None:
        """Load the weights of one of timm's ResNet-18 models, from a local folder or a name on the hub."""
        sources = {name: name for name in self.state_dict()}
        for index, block in enumerate(self.blocks):
            layer, place = divmod(index, self.blocks_per_layer)
            for name in block.state_dict():
                sources[f"blocks.{index}.{name}"] = f"layer{layer + 1}.{place}.{name}"
        weights = read_tensors(model, sources)
        # The sum over the colours gives what the original gives for a grey image.
        grey = weights["conv1.weight"].sum(1, keepdim=True)
        weights["conv1.weight"] = grey * torch.tensor(self.channel_shares)[:, None, None]
        self.load_state_dict(weights)

    def stages(self, image: torch.Tensor) -> list[torch.Tensor]:
        """The output of every block.

        Args:
            image: (batch, channels, bands, frames).

        Returns:
            For each block (batch, channels, bands / stride, frames / stride). The first layer has 64
            channels and a stride of 4, and both double with each layer.
        """
        image = self.conv1(image).contiguous(memory_format=torch.channels_last)
        # Pooling before the ReLU gives the same result, and leaves it a quarter of the work.
        image = self.maxpool(self.bn1(image)).relu_()
        outputs = []
        for block in self.blocks:
            image = block(image)
            outputs.append(image)
        return outputs

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        """The last of `stages`, for an image of shape (batch, channels, bands, frames)."""
        return self.stages(image)[-1]


class _SelfAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q_proj = nn.Linear(width, width)
        self.k_proj = nn.Linear(width, width, bias=False)
        self.v_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        queries = _split_heads(self.q_proj(frames))
        keys = _split_heads(self.k_proj(frames))
        values = _split_heads(self.v_proj(frames))
        attended = functional.scaled_dot_product_attention(queries, keys, values)
        return self.out_proj(attended.transpose(1, 2).flatten(2))


def _split_heads(frames: torch.Tensor) -> torch.Tensor:
    """(batch, time, width) to (batch, heads, time, WHISPER_HEAD_SIZE)."""
    return frames.unflatten(2, (-1, WHISPER_HEAD_SIZE)).transpose(1, 2)


class WhisperLayer(nn.Module):
    """One layer of a Whisper encoder, whose stream has `width` units."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn = _SelfAttention(width)
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, WHISPER_EXPANSION * width)
        self.fc2 = nn.Linear(WHISPER_EXPANSION * width, width)

    def forward(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The stream after attention, and the hidden units that `fc2` has yet to add to it."""
        frames = frames + self.self_attn(self.self_attn_layer_norm(frames))
        hidden = functional.gelu(self.fc1(self.final_layer_norm(frames)))
        return frames, hidden


class Whisper(nn.Module):
    """The start of a Whisper encoder, for up to 30 s with no padding. Its weights are random until `load`.

    Args:
        bands: The mel bands that it reads: `num_mel_bins` in its config.
        width: The size of its stream: `d_model` in its config.
        depth: How many of its layers to build.
    """

    def __init__(self, bands: int, width: int, depth: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(bands, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(WHISPER_POSITIONS, width)
        self.layers = nn.ModuleList(WhisperLayer(width) for _ in range(depth))

    def load(self, model: str) -> None:
        """Load the weights of a Whisper `model`, from a local folder or a name on the hub."""
        sources = {name: f"model.encoder.{name}" for name in self.state_dict()}
        self.load_state_dict(read_tensors(model, sources))

    def forward(self, mel: torch.Tensor) -> list[torch.Tensor]:
        """Encode a log mel spectrogram.

        Args:
            mel: (batch, bands, frames), with a frame every 10 ms.

        Returns:
            The stem's output, (batch, frames / 2, width), then each layer's hidden feed-forward units,
            (batch, frames / 2, 4 * width).
        """
        stem = functional.gelu(self.conv1(mel))
        stem = functional.gelu(self.conv2(stem)).transpose(1, 2).contiguous()
        outputs = [stem]
        frames = stem + self.embed_positions.weight[: stem.shape[1]]
        for layer in self.layers:
            frames, hidden = layer(frames)
            outputs.append(hidden)
            if layer is not self.layers[-1]:  # nothing reads the stream after the last layer
                frames = frames + layer.get_submodule("fc2")(hidden)
        return outputs
