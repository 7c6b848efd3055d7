"""The section labelers.

A labeler, ours or a user's, is built as `Network(inputs, labels, ...)` and called as
`forward(frames, lengths)`, with frames of shape (batch, frames, inputs) and lengths of shape (batch,).
It returns label logits, (batch, frames, labels), or `Scores`.
"""

from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonoform.errors import SonoformError
from sonoform.models.choices import backbone_width
from sonoform.sections.features.form import FORM_COLUMNS
from sonoform.sections.layers import EDGE_WIDTH, HEADS, MIXERS, BiLSTM, LinkLayer, within
from sonoform.sections.repetition import EDGE_FEATURES, NODE, Graph, build_graph, node_feature_count
from sonoform.sections.views import TIMBRE_CUES, standardise, timbre_cues

GAIN_KNOTS = 8  # across the columns; more knots gave a lower validation accuracy

EMBEDDING_WIDTH = 24
PROGRESS_CLASSES = 4  # the quarters of a section
NOVELTY_FRAMES = 9  # around a frame, from which it is judged whether the timbre changes there
BOUNDARY_OFFSET = -3  # few frames start a section, so the boundary logits start low


class Scores(NamedTuple):
    """A labeler's output for each frame. An ensemble puts an axis of members before the shapes below.

    Attributes:
        labels: (batch, frames, labels) logits.
        boundaries: (batch, frames) logits of a section starting.
        embeddings: (batch, frames, any width) unit vectors, close where the music is the same.
        progress: (batch, frames, 4) logits of the quarter of its section that a frame is in. They only help
            training.
    """

    labels: Tensor
    boundaries: Tensor | None = None
    embeddings: Tensor | None = None
    progress: Tensor | None = None


def run_network(network: nn.Module, frames: Tensor, lengths: Tensor, labels: int) -> Scores:
    """Call any labeler, and return its output as `Scores`.

    Args:
        network: The labeler.
        frames: (batch, frames, inputs), padded at the end.
        lengths: (batch,) frames of each song.
        labels: How many labels it should score.

    Returns:
        Scores with an axis of members first.

    Raises:
        SonoformError: If the network does not give a logit for each frame and label.
    """
    output = network(frames, lengths)
    scores = output if isinstance(output, Scores) else Scores(output)
    expected = (*frames.shape[:2], labels)
    if not isinstance(scores.labels, Tensor) or scores.labels.shape[-3:] != expected:
        found = tuple(scores.labels.shape) if isinstance(scores.labels, Tensor) else type(output).__name__
        raise SonoformError(
            f"{type(network).__name__} must return logits of shape (batch, frames, labels), "
            f"here {expected}, and not {found}"
        )
    if scores.labels.dim() == len(expected):
        return Scores._make(None if part is None else part[None] for part in scores)
    return scores


class MelLabeler(nn.Module):
    """Shibata et al. (2020a): one BiLSTM layer, on the mel spectrogram or on any other features.

    Args:
        inputs: The columns of a frame.
        labels: How many labels there are.
        width: The size of each direction's hidden state.
        pooling: How many frames are averaged into one step of the LSTM, and share its label. In fewer steps
            it remembers more of the song.
        input_dropout: The share of the LSTM's inputs dropped in training.
        dropout: The share of its outputs dropped in training.
        gain_noise: In training, each song's standardised columns are scaled by a random smooth curve around
            1, which has this standard deviation. It keeps the network from memorising songs by their spectra.
    """

    def __init__(
        self,
        inputs: int,
        labels: int,
        width: int = 64,
        pooling: int = 1,
        input_dropout: float = 0.0,
        dropout: float = 0.0,
        gain_noise: float = 0.0,
    ) -> None:
        super().__init__()
        if width < 1 or pooling < 1:
            raise SonoformError("width and pooling must be 1 or more")
        if not (0 <= input_dropout < 1 and 0 <= dropout < 1 and gain_noise >= 0):
            raise SonoformError(
                "input_dropout and dropout must be from 0 to under 1, and gain_noise 0 or more"
            )
        self.pooling = pooling
        self.gain_noise = gain_noise
        self.input_dropout = nn.Dropout(input_dropout)
        self.lstm = BiLSTM(inputs, width)
        self.dropout = nn.Dropout(dropout)
        self.label_head = nn.Linear(2 * width, labels)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, frames, inputs), with (batch,) lengths, to logits (batch, frames, labels)."""
        steps, step_counts = _pool(frames, lengths, self.pooling)
        # Standardised within the song, or the network overfits to the timbre of the training songs.
        steps = standardise(steps, within(steps, step_counts)[..., None])
        if self.training and self.gain_noise:
            steps = steps * (1 + self.gain_noise * _smooth_noise(steps))
        states = self.lstm(self.input_dropout(steps), step_counts)
        logits = self.label_head(self.dropout(states))
        return logits.repeat_interleave(self.pooling, dim=1)[:, : frames.shape[1]]


def _pool(frames: Tensor, lengths: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Average every `size` frames of a song, without its padding: (batch, steps, columns), and its steps."""
    padded = functional.pad(frames, (0, 0, 0, -frames.shape[1] % size))
    inside = within(padded, lengths)[..., None]
    sums = (padded * inside).unflatten(1, (-1, size)).sum(dim=2)
    counts = inside.unflatten(1, (-1, size)).sum(dim=2)
    return sums / counts.clamp(min=1), (lengths + size - 1) // size


def _smooth_noise(steps: Tensor) -> Tensor:
    """(batch, 1, columns): for each song of `steps`, straight lines between normal random numbers."""
    batch, _, columns = steps.shape
    knots = torch.randn(batch, 1, GAIN_KNOTS, dtype=steps.dtype, device=steps.device)
    return functional.interpolate(knots, columns, mode="linear")


class _Member(nn.Module):
    """One network of a `FormLabeler`'s ensemble."""

    def __init__(self, inputs: int, labels: int, width: int, layers: int, mixer: str, dropout: float) -> None:
        super().__init__()
        self.nodes = nn.Conv1d(inputs, width, 3, padding=1)
        self.edges = nn.Sequential(nn.Linear(EDGE_FEATURES, EDGE_WIDTH), nn.ReLU(inplace=True))
        self.links = nn.ModuleList(LinkLayer(width, dropout) for _ in range(layers))
        self.mixers = nn.ModuleList(MIXERS[mixer](width, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.label_head = nn.Linear(width, labels)
        self.other_heads = nn.Linear(width, NODE + EMBEDDING_WIDTH + PROGRESS_CLASSES)

    def forward(self, graph: Graph, node_counts: Tensor) -> Scores:
        states = self.nodes(graph.nodes.mT).mT.float()
        edges = self.edges(graph.edges)
        for link, mixer in zip(self.links, self.mixers, strict=True):
            states = link(states, edges, graph.targets)
            states = mixer(states, node_counts)
        states = self.norm(states)

        others = self.other_heads(states).float()
        boundaries, embeddings, progress = others.split([NODE, EMBEDDING_WIDTH, PROGRESS_CLASSES], 2)
        # A node gives each of its frames a boundary logit of its own. They share its other outputs.
        return Scores(
            labels=_for_each_frame(self.label_head(states).float()),
            boundaries=boundaries.flatten(1) + BOUNDARY_OFFSET,
            embeddings=_for_each_frame(functional.normalize(embeddings, dim=2)),
            progress=_for_each_frame(progress),
        )


class _TimbreHeads(nn.Module):
    """What loudness adds to the labels' logits, and what changes of timbre add to the boundaries'."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.label_head = nn.Linear(1, labels, bias=False)
        self.boundary_head = nn.Conv1d(TIMBRE_CUES - 1, 1, NOVELTY_FRAMES, padding="same", bias=False)
        nn.init.zeros_(self.label_head.weight)
        nn.init.zeros_(self.boundary_head.weight)

    def forward(self, scores: Scores, cues: Tensor) -> Scores:
        novelty, loudness = cues.split([TIMBRE_CUES - 1, 1], dim=2)
        labels = scores.labels + self.label_head(loudness)
        boundaries = scores.boundaries + self.boundary_head(novelty.mT)[:, 0]
        return scores._replace(labels=labels, boundaries=boundaries)


class FormLabeler(nn.Module):
    """A graph network that alternates message passing between a song's repeats with mixing along time.

    Args:
        inputs: The columns of a frame, which must be those of the "form" front end.
        labels: How many labels there are.
        width: The size of the hidden state, a multiple of 8.
        layers: How many times link and mixer layers alternate.
        mixer: What mixes along time.
        members: The size of the ensemble.
        dropout: The share of units dropped in training.
        timbre: Where timbre is read: by all "layers", or only by the "heads", as loudness and novelty. The
            latter is for training on renderings, whose timbre would mislead the layers about recordings.
    """

    def __init__(
        self,
        inputs: int,
        labels: int,
        width: int = 64,
        layers: int = 2,
        mixer: Literal["lstm", "transformer"] = "lstm",
        members: int = 1,
        dropout: float = 0.15,
        timbre: Literal["layers", "heads"] = "layers",
    ) -> None:
        super().__init__()
        if inputs != FORM_COLUMNS:
            raise SonoformError("FormLabeler reads only the form front end; choose another model.network")
        if width < 1 or width % (2 * HEADS):
            raise SonoformError(f"the width must be a multiple of {2 * HEADS}, not {width}")
        if layers < 1 or members < 1 or not 0 <= dropout < 1:
            raise SonoformError("layers and members must be 1 or more, and dropout from 0 to under 1")
        self.with_timbre = timbre == "layers"
        features = node_feature_count(self.with_timbre)
        self.members = nn.ModuleList(
            _Member(features, labels, width, layers, mixer, dropout) for _ in range(members)
        )
        self.timbre_heads = None if self.with_timbre else _TimbreHeads(labels)

    def forward(self, frames: Tensor, lengths: Tensor) -> Scores:
        """Map (batch, frames, inputs), with (batch,) lengths, to scores with an axis of members."""
        if frames.dtype != torch.float32:
            raise SonoformError("FormLabeler needs 32-bit frames: use a precision of 32-true, or a mixed one")
        graph = build_graph(frames, lengths, self.with_timbre)
        node_counts = (lengths + NODE - 1) // NODE
        by_member = [member(graph, node_counts) for member in self.members]
        by_head = zip(*by_member, strict=True)
        scores = Scores._make(_fit_length(torch.stack(head), frames.shape[1]) for head in by_head)
        if self.timbre_heads is None:
            return scores
        return self.timbre_heads(scores, timbre_cues(frames, within(frames, lengths)[..., None]))


class BackboneLabeler(nn.Module):
    """All of our heads on a user's backbone, which `--model.backbone` names.

    Args:
        inputs: The columns of a frame.
        labels: How many labels there are.
        backbone: Maps (batch, frames, inputs) and (batch,) lengths to hidden states, (batch, frames, width).
    """

    def __init__(self, inputs: int, labels: int, backbone: Any) -> None:
        super().__init__()
        width = backbone_width(backbone, inputs)
        self.backbone = backbone
        self.norm = nn.LayerNorm(width)
        self.label_head = nn.Linear(width, labels)
        self.other_heads = nn.Linear(width, 1 + EMBEDDING_WIDTH + PROGRESS_CLASSES)

    def forward(self, frames: Tensor, lengths: Tensor) -> Scores:
        """Map (batch, frames, inputs), with (batch,) lengths, to every kind of score."""
        states = self.backbone(frames, lengths)
        if states.shape[:2] != frames.shape[:2]:
            raise SonoformError(
                f"{type(self.backbone).__name__} must return a state for each frame: "
                f"it gave {tuple(states.shape)} for {tuple(frames.shape)}"
            )
        states = self.norm(states)
        others = self.other_heads(states).float()
        boundaries, embeddings, progress = others.split([1, EMBEDDING_WIDTH, PROGRESS_CLASSES], 2)
        return Scores(
            labels=self.label_head(states).float(),
            boundaries=boundaries[..., 0] + BOUNDARY_OFFSET,
            embeddings=functional.normalize(embeddings, dim=2),
            progress=progress,
        )


def _for_each_frame(by_node: Tensor) -> Tensor:
    return by_node.repeat_interleave(NODE, dim=1)


def _fit_length(scores: Tensor, frames: int) -> Tensor:
    """Cut or pad the time axis of (members, batch, time, ...), which the graph rounds in its own way."""
    later_axes = (0, 0) * (scores.dim() - 3)
    return functional.pad(scores, (*later_axes, 0, frames - scores.shape[2]))


NETWORKS = {"FormLabeler": FormLabeler, "MelLabeler": MelLabeler, "BackboneLabeler": BackboneLabeler}
