"""A trained labeler with its priors: the one path from features to sections."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from sonoform.classes import check_trust
from sonoform.inference.joint import decode_form
from sonoform.inference.semimarkov import Chain
from sonoform.results import Section
from sonoform.sections.features import HOP, TIMBRE
from sonoform.sections.labels import lettered
from sonoform.sections.networks import build_network
from sonoform.weights import load_model, model_path, save_model

WINDOW, OVERLAP = 2400, 300  # frames; a recording of over 8 minutes is heard in overlapping windows
SHORTEST_SECTION, SHORTEST_SILENCE = 1.0, 6.0  # seconds; anything shorter joins its neighbour


class Evidence(NamedTuple):
    """What the network says of each frame."""

    labels: np.ndarray  # (T, K) log posteriors
    boundaries: np.ndarray  # (T,) logits of a section starting
    embeddings: np.ndarray  # (T, E) unit vectors


def _heed_level(labels: np.ndarray, frames: np.ndarray, silence: int) -> np.ndarray:
    """Let the level overrule the network on silence, which in chroma looks the same as noise."""
    level = 10 * np.log10(np.exp(frames[:, TIMBRE][:, :32]).mean(1))
    below_music = np.percentile(level, 95) - level
    labels[:, silence] += np.interp(below_music, [15, 25, 40, 48], [-12, 0, 0, 12])
    return labels - np.logaddexp.reduce(labels, 1, keepdims=True)


@dataclass
class SectionModel:
    network: nn.Module
    labels: list[str]
    front_end: str
    sizes: dict[str, Any]
    prior: Chain
    trained_on: list[str]

    @classmethod
    def load(cls, model: str | Path | None, trust: Collection[str] = ()) -> "SectionModel":
        """From a model file or a run folder; with None, the shipped model."""
        tensors, about = load_model(model_path(model, "sections"), "sections")
        check_trust(about, trust, model)
        prior = Chain(**{name: tensors.pop(f"prior.{name}").numpy() for name in Chain.__dataclass_fields__})
        network = build_network(about["front_end"], len(about["labels"]), about["sizes"])
        network.load_state_dict(tensors)
        return cls(
            network.eval(), about["labels"], about["front_end"], about["sizes"], prior, about["trained_on"]
        )

    def save(self, path: Path) -> None:
        prior = {f"prior.{name}": torch.from_numpy(values) for name, values in vars(self.prior).items()}
        about = {name: getattr(self, name) for name in ("labels", "front_end", "sizes", "trained_on")}
        save_model(path, "sections", self.network.state_dict() | prior, about)

    @torch.inference_mode()
    def _hear(self, frames: np.ndarray) -> Evidence:
        device = next(self.network.parameters()).device
        scores = self.network(
            torch.from_numpy(frames).to(device)[None], torch.tensor([len(frames)], device=device)
        )
        labels = scores.labels[:, 0].mean(0).log_softmax(1).cpu().numpy()
        if scores.boundaries is None:
            return Evidence(labels, np.full(len(labels), -2.0), np.sqrt(np.exp(labels)))
        # Side by side, the members' embeddings have the mean of their cosines.
        embeddings = scores.embeddings[:, 0].transpose(0, 1).flatten(1) / len(scores.embeddings) ** 0.5
        return Evidence(labels, scores.boundaries[:, 0].mean(0).cpu().numpy(), embeddings.cpu().numpy())

    def listen(self, frames: np.ndarray) -> Evidence:
        """Run the network, in time and memory that grow linearly with the recording."""
        windows = max(1, -(-len(frames) // WINDOW))
        parts = []
        for start, end in pairwise(np.linspace(0, len(frames), windows + 1).astype(int)):
            first = max(start - OVERLAP, 0)
            parts.append(
                [rows[start - first : end - first] for rows in self._hear(frames[first : end + OVERLAP])]
            )
        evidence = Evidence(*map(np.concatenate, zip(*parts, strict=True)))
        if "silence" in self.labels and self.front_end == "form" and frames[:, TIMBRE].any():
            return evidence._replace(
                labels=_heed_level(evidence.labels, frames, self.labels.index("silence"))
            )
        return evidence

    def decode(
        self, evidence: Evidence, duration: float, shortest_silence: float = SHORTEST_SILENCE
    ) -> list[Section]:
        """Sections that cover `duration` seconds."""
        segments = decode_form(self.prior, *evidence)
        shortest = [shortest_silence if label == "silence" else SHORTEST_SECTION for label in self.labels]
        brief = [(s.end - s.start) * HOP < shortest[s.label] for s in segments]
        kept = [segment for segment, dropped in zip(segments, brief, strict=True) if not dropped] or segments
        times = [0.0, *(round(segment.start * HOP, 3) for segment in kept[1:]), duration]
        return [
            Section(start, end, self.labels[segment.label], group, segment.confidence)
            for (start, end), segment, group in zip(
                pairwise(times), kept, lettered(s.group for s in kept), strict=True
            )
        ]
