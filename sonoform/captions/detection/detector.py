"""The sound event detector: a frame-level network with its decoder, and the model file that holds them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sonoform.captions import UNKNOWN
from sonoform.captions.backbones import has_bfloat16
from sonoform.captions.detection.cpu_inference import for_cpu
from sonoform.captions.detection.decoding import ClassTree, Decoding, FrameProbabilities
from sonoform.captions.detection.events import Calibration, name_events
from sonoform.captions.detection.sliding_window import (
    DecodedRecording,
    Window,
    decode_windows,
    sliding_windows,
)
from sonoform.captions.detection.student import NEEDS_TEACHER, fuse_heads
from sonoform.captions.front_end import FEATURES, Spectrograms
from sonoform.captions.network import (
    FRAME_SECONDS,
    HOPS_IN_A_FRAME,
    BackboneDetector,
    Detections,
    DetectorNetwork,
    EventNet,
)
from sonoform.captions.ontology import ancestors
from sonoform.errors import SonoformError
from sonoform.models.choices import path_of
from sonoform.models.class_paths import build
from sonoform.models.files import load_tensors
from sonoform.models.quantization import dequantize
from sonoform.results import Event, Frames

KIND = "detector"
NETWORKS = {"EventNet": EventNet, "BackboneDetector": BackboneDetector}
OUR_NETWORKS = tuple(map(path_of, NETWORKS.values()))  # which need no trust
REPLAY_BUFFER = "memory"  # the tensor of a model file that holds its replay buffer
SEPARATE_SOURCES = ("animal",)  # the parents whose children may well sound together


def spectrograms_for(network: nn.Module) -> Spectrograms:
    """Return the front end of a `network`. A user's network gets every column."""
    return Spectrograms(network.columns if isinstance(network, DetectorNetwork) else FEATURES)


def run_network(network: nn.Module, frames: Tensor, classes: int) -> Detections:
    """Run any network, and resample its output to the detector's frame rate.

    Args:
        network: Called as `forward(frames, lengths)`. It gives `Detections` or only logits, at any rate.
        frames: (batch, hops, FEATURES).
        classes: How many there are.

    Returns:
        `Detections` with a frame for every `HOPS_IN_A_FRAME` hops.

    Raises:
        SonoformError: If the network gives anything else.
    """
    lengths = torch.full((len(frames),), frames.shape[1], device=frames.device)
    found = network(frames, lengths)
    if isinstance(found, Tensor):
        found = Detections(found)
    if not isinstance(found, Detections) or found.labels.shape[::2] != (len(frames), classes):
        raise SonoformError(
            f"{type(network).__name__}.forward must give logits of shape (batch, frames, {classes})"
        )
    count = frames.shape[1] // HOPS_IN_A_FRAME

    def resampled(logits: Tensor | None) -> Any:
        if logits is None or logits.shape[1] == count:
            return logits
        return nn.functional.adaptive_avg_pool1d(logits.float().mT, count).mT

    return Detections(*map(resampled, found))


class FrameDetector:
    """Finds overlapping events with times, confidences and directions, from a subclass's `windows`.

    Attributes:
        outputs: The class of each of the network's outputs.
        labels: The classes that it names. Any other is called unknown.
        calibration: What gives the confidences.
        decoding: The decoder's settings.
        tree: Of the classes, or None if none is a kind of another.
        parents: For an output that is not in `labels`, the broader class that may name it.
    """

    outputs: Sequence[str]
    labels: list[str]
    calibration: Calibration
    decoding: Decoding
    tree: ClassTree | None
    parents: dict[str, str]

    def windows(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        """Yield the predictions for a recording, which comes as (channels, samples) `blocks`."""
        raise NotImplementedError

    def search_windows(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        """As `windows`, for a search by example, which reads only their embeddings."""
        return self.windows(blocks)

    def detect(self, windows: Iterable[Window]) -> DecodedRecording:
        """Decode every sound in a recording's `windows`, however unsure its name is."""
        return decode_windows(windows, self.decoding, self.tree)

    def to_events(self, decoded: DecodedRecording) -> tuple[Event, ...]:
        """The events that users see of a `decoded` recording, in order of onset."""
        events = name_events(decoded.candidates, decoded.levels, self._names(), self.calibration)
        return tuple(replace(event, end=min(event.end, decoded.duration)) for event in events)

    def _names(self) -> list[str]:
        """For each output, its own class or its nearest ancestor among `labels`, or else `UNKNOWN`."""
        named = set(self.labels)
        lineages = ((output, *ancestors(output, self.parents)) for output in self.outputs)
        return [next((label for label in lineage if label in named), UNKNOWN) for lineage in lineages]

    def events(self, blocks: Iterable[np.ndarray]) -> tuple[tuple[Event, ...], float]:
        """The events in (channels, samples) `blocks`, and their duration in seconds."""
        decoded = self.detect(self.windows(blocks))
        return self.to_events(decoded), decoded.duration

    def events_and_frames(self, blocks: Iterable[np.ndarray]) -> tuple[tuple[Event, ...], float, Frames]:
        """As `events`, and also the predictions that they were decoded from, for the classes in `labels`."""
        parts: list[FrameProbabilities] = []

        def recorded() -> Iterator[Window]:
            for window in self.windows(blocks):
                parts.append(window.probabilities)
                yield window

        decoded = self.detect(recorded())
        columns = [self.outputs.index(label) for label in self.labels]
        probabilities = np.concatenate([part.labels[:, columns] for part in parts])
        embeddings = np.concatenate([part.embeddings for part in parts])
        times = (np.arange(len(probabilities)) + 0.5) * FRAME_SECONDS
        return (
            self.to_events(decoded),
            decoded.duration,
            Frames(times, self.labels, probabilities, embeddings),
        )


@dataclass
class Detector(FrameDetector):
    """A `FrameDetector` whose network reads our spectrograms. Threads may share one.

    Attributes:
        network: In eval mode.
        parents: The broader class of each output that has one.
    """

    network: nn.Module
    outputs: Sequence[str]
    labels: list[str]
    calibration: Calibration = field(default_factory=Calibration)
    decoding: Decoding = field(default_factory=Decoding)
    parents: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tree = ClassTree(self.outputs, self.parents, SEPARATE_SOURCES) if self.parents else None
        self._needs_teacher = np.isin(self.outputs, NEEDS_TEACHER)
        self.device = next(self.network.parameters()).device
        self.spectrograms = spectrograms_for(self.network).to(self.device)
        self._fast_network = self.network
        self._uses_bfloat16 = False
        if isinstance(self.network, DetectorNetwork) and self.device.type == "cpu":
            # Ours are trained in bfloat16, which is twice as fast on a processor that has it.
            self._uses_bfloat16 = has_bfloat16()
            self._fast_network = for_cpu(self.network, self._uses_bfloat16)

    def __reduce__(self) -> tuple[Any, ...]:
        # oneDNN's packed weights cannot be pickled or copied, so a copy packs its own.
        return type(self), tuple(getattr(self, argument.name) for argument in fields(self))

    @classmethod
    def from_file(
        cls, tensors: dict[str, Tensor], description: dict[str, Any], path: Path, device: str = "cpu"
    ) -> "Detector":
        """Build a detector from the `tensors` and the trusted `description` of the model file at `path`."""
        settings = description["settings"]
        network = build(settings["network"], FEATURES, len(settings["outputs"]))
        weights = {name: tensor for name, tensor in tensors.items() if not name.startswith(REPLAY_BUFFER)}
        load_tensors(network, dequantize(weights), path)
        calibration = Calibration(**settings["calibration"])
        decoding = Decoding(**settings["decoding"])
        parents = settings.get("parents", {})
        return cls(
            network.to(device).eval(),
            settings["outputs"],
            description["labels"],
            calibration,
            decoding,
            parents,
        )

    @property
    def settings(self) -> dict[str, Any]:
        """What `from_file` reads beside the network, in plain values."""
        return {
            "outputs": list(self.outputs),
            "parents": self.parents,
            "calibration": asdict(self.calibration),
            "decoding": asdict(self.decoding),
        }

    @torch.inference_mode()
    def predict_frames(self, samples: np.ndarray) -> FrameProbabilities:
        """Run the network on mono `samples`, a multiple of 16 hops long."""
        frames = self.spectrograms(torch.from_numpy(samples).to(self.device)[None])
        with torch.autocast(self.device.type, enabled=self._uses_bfloat16):
            found = run_network(self._fast_network, frames, len(self.outputs))
        if found.embeddings is None:  # a user's network may give none
            found = found._replace(embeddings=found.labels)
        if found.distilled is not None and found.counts is not None:
            roots = self.tree.roots if self.tree else np.arange(len(self.outputs))
            fused = fuse_heads(found.labels, found.distilled, found.counts, roots, self._needs_teacher)
            found = found._replace(labels=fused)
        found = found._replace(distilled=None)
        outputs = {name: values[0].float() for name, values in found._asdict().items() if values is not None}
        arrays = {
            name: (values if name == "embeddings" else values.sigmoid()).cpu().numpy()
            for name, values in outputs.items()
        }
        if len(arrays) == len(FrameProbabilities._fields):
            return FrameProbabilities(**arrays)
        return FrameProbabilities.from_labels(arrays["labels"])._replace(**arrays)

    def windows(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        """Yield the predictions for a recording, which comes as (channels, samples) `blocks` at `RATE`."""
        return sliding_windows(blocks, self.predict_frames)

    def search_windows(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        """As `windows`. Our own network gives the embeddings of several layers, and no predictions."""
        if type(self._fast_network) is not EventNet:
            return self.windows(blocks)
        backbone = self._fast_network.backbone

        @torch.inference_mode()
        def embed(samples: np.ndarray) -> FrameProbabilities:
            frames = self.spectrograms(torch.from_numpy(samples).to(self.device)[None])
            with torch.autocast(self.device.type, enabled=self._uses_bfloat16):
                embeddings = backbone.layer_embeddings(frames)[0].cpu().numpy()
            nothing = embeddings[:, :0]
            return FrameProbabilities(nothing, nothing, nothing, embeddings)

        return sliding_windows(blocks, embed)
