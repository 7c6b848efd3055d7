"""The layers of the section labelers.

Each takes `states` of shape (batch, steps, width), padded at the end, and where it needs them their
`lengths`, (batch,). Padding changes no output inside an item.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4
EDGE_WIDTH = 32
CONVOLUTION_STEPS = 31
DROPOUT_LEVELS = 2**15  # the random bits in each quarter of a 63-bit number


def within(states: Tensor, lengths: Tensor) -> Tensor:
    """Return (batch, steps): whether each step of `states`, (batch, steps, ...), is within `lengths`."""
    return torch.arange(states.shape[1], device=states.device) < lengths[:, None]


def _reverse(states: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each item in time, and leave its padding at the end."""
    steps = states.shape[1]
    order = (lengths[:, None] - 1 - torch.arange(steps, device=states.device)) % steps
    return states.gather(1, order[..., None].expand_as(states))


class Dropout(nn.Dropout):
    """Dropout that masks four units with one random number. Torch's takes a fifth of a step on a CPU."""

    def forward(self, values: Tensor) -> Tensor:
        """While training, zero each of `values` with chance `p`, and scale the rest to keep the mean."""
        if not self.training or values.device.type != "cpu":
            return super().forward(values)
        words = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64).random_()
        draws = words.view(torch.int16)[: values.numel()] & (DROPOUT_LEVELS - 1)
        is_kept = draws.view(values.shape) >= round(self.p * DROPOUT_LEVELS)
        return values * is_kept.to(values.dtype).div_(1 - self.p)


class BiLSTM(nn.Module):
    """Two one-way LSTMs and a reversal of each item: as exact as packing, and far faster on a CPU.

    Args:
        inputs: The width of the input.
        hidden: The width of each direction. The output has twice that.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.onward = nn.LSTM(inputs, hidden, batch_first=True)
        self.backward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, steps, inputs) to (batch, steps, 2 * hidden)."""
        onward, _ = self.onward(states)
        backward, _ = self.backward(_reverse(states, lengths))
        return torch.cat([onward, _reverse(backward, lengths)], dim=2)


class LSTMMixer(nn.Module):
    """A residual BiLSTM, of this `width` and with this share of `dropout`."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.lstm = BiLSTM(width, width // 2)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, steps, width) to the same shape."""
        mixed = self.lstm(self.norm(states), lengths)
        return states + self.output(self.dropout(mixed))


class TransformerMixer(nn.Module):
    """Attention over the whole song, after a convolution that supplies the order of nearby steps.

    Args:
        width: The size of the states, a multiple of `HEADS`.
        dropout: The share of units dropped in training.
    """

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = nn.Sequential(nn.Linear(width, 2 * width), nn.GLU())
        self.convolution = nn.Conv1d(width, width, CONVOLUTION_STEPS, padding="same", groups=width)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.GELU(), nn.Linear(width, width), Dropout(dropout))
        self.layer = nn.TransformerEncoderLayer(
            width, HEADS, 2 * width, 0.0, batch_first=True, norm_first=True
        )
        self.layer.dropout = self.layer.dropout1 = self.layer.dropout2 = Dropout(dropout)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, steps, width) to the same shape."""
        inside = within(states, lengths)
        gated = self.gate(self.norm(states)) * inside[..., None]
        states = states + self.output(self.convolution(gated.mT).mT)
        # Torch's fast path for this layer stores every attention weight, and takes three times as long.
        states = states + self.layer.dropout1(self._attend(self.layer.norm1(states), inside))
        hidden = self.layer.dropout(self.layer.linear1(self.layer.norm2(states)).relu())
        return states + self.layer.dropout2(self.layer.linear2(hidden))

    def _attend(self, states: Tensor, inside: Tensor) -> Tensor:
        attention = self.layer.self_attn
        projected = functional.linear(states, attention.in_proj_weight, attention.in_proj_bias)
        queries, keys, values = projected.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, keys, values, inside[:, None, None])
        return attention.out_proj(attended.transpose(1, 2).flatten(2))


MIXERS = {"lstm": LSTMMixer, "transformer": TransformerMixer}


class LinkLayer(nn.Module):
    """Each node attends to the nodes that it is linked to, with weights from their edge features.

    Args:
        width: The size of the states.
        dropout: The share of units dropped in training.
    """

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.Linear(EDGE_WIDTH, HEADS)
        self.value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, EDGE_WIDTH))
        self.update = nn.Sequential(
            nn.Linear((2 * HEADS + 1) * EDGE_WIDTH, width),
            nn.GELU(),
            Dropout(dropout),
            nn.Linear(width, width),
        )

    def forward(self, states: Tensor, edges: Tensor, targets: Tensor) -> Tensor:
        """Update each node from its links.

        Args:
            states: (batch, nodes, width).
            edges: (batch, nodes, links, EDGE_WIDTH).
            targets: (batch, nodes, links), the index of the node at each link's far end.

        Returns:
            The new states, (batch, nodes, width).
        """
        batch, nodes, _ = states.shape
        weights = self.attention(edges).mT.softmax(dim=3)  # (batch, nodes, HEADS, links)
        values = self.value(states)
        first_rows = nodes * torch.arange(batch, device=states.device)[:, None, None]
        linked = values.flatten(0, 1).index_select(0, (first_rows + targets).flatten()).view_as(edges)
        messages = torch.cat([values[:, :, None], weights @ linked, weights @ edges], dim=2)
        return states + self.update(messages.flatten(2))
