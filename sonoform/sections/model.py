"""The section model: a trained labeler with its priors, its model file, and decoding into sections."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sonoform.errors import SonoformError
from sonoform.inference.joint import DEFAULT_WEIGHTS, DecoderWeights, decode_form
from sonoform.inference.semimarkov import Chain
from sonoform.models.choices import path_of
from sonoform.models.class_paths import Spec, build, check_trust
from sonoform.models.files import load_model, load_tensors, model_path, read_description, save_model
from sonoform.results import Section
from sonoform.sections.arrangement import loop_sections
from sonoform.sections.beats.grid import NO_GRID, Grid, section_cuts
from sonoform.sections.features.form import TIMBRE, VOICE
from sonoform.sections.features.frames import HOP
from sonoform.sections.features.front_ends import COLUMNS, Description, HubEncoder
from sonoform.sections.labels import (
    DETECTOR_KEY,
    FIRST_DETECTOR,
    LATEST_DETECTOR,
    SEVEN,
    SILENCE,
    lettered,
    marks_non_music,
)
from sonoform.sections.networks import NETWORKS, FormLabeler, MelLabeler, Scores, run_network
from sonoform.sections.sliding_window import sliding_window
from sonoform.sections.voice.detector import Detection
from sonoform.sections.voice.music_detection import (
    MUSIC,
    SHORTEST_SECTION,
    SHORTEST_SILENCE,
    SILENT,
    Region,
    beats_of_music,
    below_music,
    find_regions,
    sections_by_region,
)
from sonoform.threads import device_lock

TASK = "sections"
OUR_CLASSES = tuple(map(path_of, [*NETWORKS.values(), HubEncoder]))  # which need no trust
PRIOR_PREFIX = "prior."
DECODER_KEY = "decoder"  # in a description: the joint decoder's weights, since 0.4.0

WINDOW = 2400  # frames; a recording of over 8 minutes is analysed in overlapping windows
OVERLAP = 300  # frames
FLAT_BOUNDARY_LOGIT = -2.0  # at every frame, for a network that scores only labels
# The same music may be an intro and a verse, but only one of these.
EXCLUSIVE_LABELS = ("verse", "chorus", "bridge")
GRID_BOUNDARY_BONUS = 1.4  # bars rule out most false boundaries, so weaker ones may pass
# Models of the first voice detector keep these weights, so that their results do not change.
FIRST_WEIGHTS = DecoderWeights(same_group=0.52)

MIN_SUNG = 0.15  # the share of a song, or of a bridge, in which someone must sing for it to count as sung

# What is added to the log posterior of silence, at so many decibels below the music.
DECIBELS_BELOW_MUSIC = (15, 25, 40, SILENT)
SILENCE_BONUS = (-12, 0, 0, 12)


class FramePredictions(NamedTuple):
    """The labeler's output for each frame."""

    labels: np.ndarray  # (frames, labels) log posteriors
    boundaries: np.ndarray  # (frames,) logits of a section starting
    embeddings: np.ndarray  # (frames, width) unit vectors


def read_section_model(model: str | Path | None) -> tuple[dict[str, Tensor], Chain, dict[str, Any]]:
    """Read a section model of any format, without importing anything that it names.

    Args:
        model: A model file, a run folder, or None for the shipped model.

    Returns:
        The network's weights, the priors, and the description as the latest format has it.
    """
    tensors, description = load_model(model_path(model, TASK), TASK)
    prior = Chain(**{field.name: tensors.pop(PRIOR_PREFIX + field.name).numpy() for field in fields(Chain)})
    if "sizes" in description:  # format 1, in which the front end chose the network
        sizes = description.pop("sizes")
        if description["front_end"] == "mel":
            description["network"] = {
                "class_path": path_of(MelLabeler),
                "init_args": {"width": sizes["width"], "pooling": 1},
            }
        else:
            description["network"] = {"class_path": path_of(FormLabeler), "init_args": sizes}
        description["inputs"] = COLUMNS[description["front_end"]]
    return tensors, prior, description


@dataclass
class SectionModel:
    """A labeler with its priors and its decoder, which turns a song's features into its sections.

    Attributes:
        network: The labeler, in eval mode.
        network_spec: How to build it again.
        labels: The names of its outputs.
        front_end: What features it reads; see `front_ends`.
        inputs: The columns of those features.
        prior: The prior on the order and lengths of sections.
        trained_on: The identities of the songs that it was trained or validated on.
        follows_bars: Whether its boundaries go on the bar grid. It is false for a user's model of format 1,
            whose results must not change.
        detector: The number of the voice detector whose output it was trained on.
        weights: The joint decoder's weights, which training fits to the network.
        loop_rules: Whether a track of one loop is left to `loop_sections`. It needs "form" and `SEVEN`.
    """

    network: nn.Module
    network_spec: Spec
    labels: list[str]
    front_end: Description
    inputs: int
    prior: Chain
    trained_on: list[str]
    follows_bars: bool = True
    detector: int = LATEST_DETECTOR
    weights: DecoderWeights = DEFAULT_WEIGHTS
    loop_rules: bool = False

    @property
    def marks_non_music(self) -> bool:
        """Whether `analyse` sets talk and ambience apart from the music."""
        return marks_non_music(self.labels, self.detector)

    @classmethod
    def load(cls, model: str | Path | None, trust: Collection[str] = ()) -> "SectionModel":
        """Open a model.

        Args:
            model: A model file, a run folder, or None for the shipped model.
            trust: The class paths that the user has named.

        Raises:
            SonoformError: If the model names a class that is neither ours nor in `trust`.
        """
        tensors, prior, description = read_section_model(model)
        check_trust(description, {*trust, *OUR_CLASSES}, model)
        network = build(description["network"], description["inputs"], len(description["labels"]))
        load_tensors(network, tensors, model)
        is_before_bars = read_description(model_path(model, TASK))["format"] == 1
        detector = description.get(DETECTOR_KEY, FIRST_DETECTOR)
        if detector not in (FIRST_DETECTOR, LATEST_DETECTOR):
            raise SonoformError(f"{model}: made by a newer sonoform; upgrade to open it")
        return cls(
            network=network.eval(),
            network_spec=description["network"],
            labels=description["labels"],
            front_end=description["front_end"],
            inputs=description["inputs"],
            prior=prior,
            trained_on=description["trained_on"],
            follows_bars=description.get("follows_bars", not is_before_bars),
            detector=detector,
            weights=DecoderWeights(**description.get(DECODER_KEY, {})),
            loop_rules=description.get("loop_rules", False),
        )

    def save(self, path: Path) -> None:
        """Write the model file `path`."""
        prior = {PRIOR_PREFIX + name: torch.from_numpy(values) for name, values in vars(self.prior).items()}
        description = {
            "network": self.network_spec,
            "labels": self.labels,
            "front_end": self.front_end,
            "inputs": self.inputs,
            "trained_on": self.trained_on,
            "follows_bars": self.follows_bars,
            DETECTOR_KEY: self.detector,
            DECODER_KEY: asdict(self.weights),
            "loop_rules": self.loop_rules,
        }
        save_model(path, TASK, self.network.state_dict() | prior, description)

    def analyse(
        self,
        frames: np.ndarray,
        duration: float,
        grid: Grid,
        detection: Detection | None,
        shortest_silence: float = SHORTEST_SILENCE,
    ) -> tuple[list[Section], Grid]:
        """Set a recording's non-music apart, then run `predict_frames` and `decode` on each region of music.

        Args:
            frames: (frames, inputs), a frame every `HOP` seconds.
            duration: The recording's length in seconds.
            grid: Its beats.
            detection: The voice detector's output for each frame. With None, all of the recording is music.
            shortest_silence: As in `decode`.

        Returns:
            Sections that cover the recording from 0 to `duration`, and the beats of its music.
        """

        def find_sections(region: Region, seconds: float, own_grid: Grid) -> list[Section]:
            own_frames = frames[region.start : region.end]
            if self.loop_rules and (arranged := loop_sections(own_frames, seconds, own_grid)):
                return arranged
            sections = self.decode(self.predict_frames(own_frames), seconds, shortest_silence, own_grid)
            if self.front_end == "form" and self.detector != FIRST_DETECTOR and tuple(self.labels) == SEVEN:
                return _rename_unsung_bridges(sections, own_frames[:, VOICE] > 0)
            return sections

        regions = [Region(0, len(frames), MUSIC)]
        if detection and self.marks_non_music:
            regions = find_regions(detection, grid)
        return sections_by_region(regions, duration, grid, find_sections), beats_of_music(grid, regions)

    def predict_frames(self, frames: np.ndarray) -> FramePredictions:
        """Run the network, in time and memory that grow linearly with the recording.

        Args:
            frames: (frames, inputs), a frame every `HOP` seconds.
        """
        if frames.shape[1] != self.inputs:
            raise SonoformError(f"the model reads {self.inputs} features a frame, and got {frames.shape[1]}")
        predictions = FramePredictions._make(sliding_window(self._predict_window, frames, WINDOW, OVERLAP))

        has_level = self.front_end == "form" and frames[:, TIMBRE].any()
        if has_level and SILENCE in self.labels:
            labels = _weigh_silence_by_level(predictions.labels, frames, self.labels.index(SILENCE))
            return predictions._replace(labels=labels)
        return predictions

    @torch.inference_mode()
    def _predict_window(self, frames: np.ndarray) -> FramePredictions:
        device = next(self.network.parameters()).device
        with device_lock(device):
            batch = torch.from_numpy(frames).to(device)[None]
            lengths = torch.tensor([len(frames)], device=device)
            on_device = run_network(self.network, batch, lengths, len(self.labels))
            scores = Scores._make(None if part is None else part.cpu() for part in on_device)
        labels = scores.labels[:, 0].mean(dim=0).log_softmax(dim=1).numpy()

        if scores.boundaries is None:
            boundaries = np.full(len(labels), FLAT_BOUNDARY_LOGIT)
        else:
            boundaries = scores.boundaries[:, 0].mean(dim=0).numpy()

        if scores.embeddings is None:
            embeddings = np.sqrt(np.exp(labels))  # unit vectors, close where the posteriors are
        else:
            # The cosine of two concatenated embeddings is the mean of the members' cosines.
            joined = scores.embeddings[:, 0].transpose(0, 1).flatten(1)
            embeddings = (joined / len(scores.embeddings) ** 0.5).numpy()
        return FramePredictions(labels, boundaries, embeddings)

    def decode(
        self,
        predictions: FramePredictions,
        duration: float,
        shortest_silence: float = SHORTEST_SILENCE,
        grid: Grid = NO_GRID,
    ) -> list[Section]:
        """Find the sections.

        Args:
            predictions: From `predict_frames`.
            duration: The song's length in seconds.
            shortest_silence: In seconds. A shorter one joins its neighbour.
            grid: The song's beats. Where it has some, boundaries fall on them.

        Returns:
            Sections that cover the song from 0 to `duration`.
        """
        cuts = None
        if self.follows_bars and len(grid.times):
            cuts = section_cuts(grid, len(predictions.labels), HOP)
        if self.detector == FIRST_DETECTOR:
            segments = decode_form(self.prior, *predictions, FIRST_WEIGHTS, cuts)
        else:
            exclusive = [index for index, label in enumerate(self.labels) if label in EXCLUSIVE_LABELS]
            bonus = 0 if cuts is None else GRID_BOUNDARY_BONUS
            weights = replace(self.weights, boundary_bias=self.weights.boundary_bias + bonus)
            segments = decode_form(self.prior, *predictions, weights, cuts, exclusive)
        kept = []
        for segment in segments:
            shortest = shortest_silence if self.labels[segment.label] == SILENCE else SHORTEST_SECTION
            if (segment.end - segment.start) * HOP >= shortest:
                kept.append(segment)
        kept = kept or segments

        times = [0.0, *(round(segment.start * HOP, 3) for segment in kept[1:]), duration]
        groups = lettered(segment.group for segment in kept)
        return [
            Section(start, end, self.labels[segment.label], group, segment.confidence)
            for (start, end), segment, group in zip(pairwise(times), kept, groups, strict=True)
        ]


def _rename_unsung_bridges(sections: list[Section], is_sung: np.ndarray) -> list[Section]:
    """In a sung song, a bridge with no singer is "inst". Billboard's annotators call it a transition."""
    if is_sung.mean() < MIN_SUNG:
        return sections
    renamed = []
    for section in sections:
        sung_share = is_sung[int(section.start / HOP) : math.ceil(section.end / HOP)].mean()
        is_unsung_bridge = section.label == "bridge" and sung_share < MIN_SUNG
        renamed.append(replace(section, label="inst") if is_unsung_bridge else section)
    return renamed


def _weigh_silence_by_level(log_posteriors: np.ndarray, frames: np.ndarray, silence: int) -> np.ndarray:
    """Let the level overrule the network on silence, which in chroma looks the same as noise."""
    log_posteriors[:, silence] += np.interp(below_music(frames), DECIBELS_BELOW_MUSIC, SILENCE_BONUS)
    return log_posteriors - np.logaddexp.reduce(log_posteriors, axis=1, keepdims=True)
