"""A trained captioner, from its file to a `Caption`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from sonoform.captions import RATE
from sonoform.captions.detection.detector import OUR_NETWORKS, Detector, FrameDetector
from sonoform.captions.reference.frozen_cnn import FROZEN_CNNS, FrozenCnnCaptioner
from sonoform.captions.reference.model import SMALL_BANDS, ReferenceCaptioner, TrainedCnnCaptioner
from sonoform.captions.taggers.model_files import caption_vocabulary, find_caption_model, is_tagger
from sonoform.captions.taggers.tagger import Tagger
from sonoform.captions.text.common import check_language
from sonoform.captions.text.realizer import realize_caption
from sonoform.captions.text.reference_templates import describe, say
from sonoform.errors import SonoformError
from sonoform.models.class_paths import build, check_trust
from sonoform.models.files import load_model, load_tensors
from sonoform.results import Caption, Event

TASK = "caption"


class EventFinder(Protocol):
    """The interface of every captioner's network."""

    labels: list[str]

    def events(self, blocks: Iterable[np.ndarray]) -> tuple[tuple[Event, ...], float]:
        """Return the events in (channels, samples) blocks, and their duration in seconds."""


def _load_reference(
    tensors: dict[str, Tensor], description: dict[str, Any], path: Path, device: str
) -> EventFinder:
    settings = dict(description["settings"])
    if isinstance(settings["cnn"], dict):  # the spec of a user's network
        settings["cnn"] = build(settings["cnn"], SMALL_BANDS, settings["hidden"])
    design = FrozenCnnCaptioner if settings["cnn"] in FROZEN_CNNS else TrainedCnnCaptioner
    network: ReferenceCaptioner = design(description["labels"], **settings)
    load_tensors(network, tensors, path)
    return network.to(device).eval()


def _load_timed(
    tensors: dict[str, Tensor], description: dict[str, Any], path: Path, device: str
) -> EventFinder:
    from sonoform.legacy.timed_captioner import TimedCaptioner

    network = TimedCaptioner(description["labels"], **description["settings"])
    load_tensors(network, tensors, path)
    network.classifier.check_encoders()
    return network.to(device).eval()


# By the "network" of a model file. Each takes its tensors, trusted description and path, and a device.
LOADERS: dict[str, Callable[[dict[str, Tensor], dict[str, Any], Path, str], EventFinder]] = {
    "detector": Detector.from_file,
    "reference": _load_reference,
    "timed": _load_timed,  # of format 1
}


class Captioner:
    """Captions audio. Threads may share one.

    Args:
        model: A model file, a run folder, a tagger, or None for the shipped model.
        lang: The language of the sentence, "en" or "ja".
        trust: The class paths that the user has named. A model that needs any other code is refused.
        device: Where the network runs, by torch's name for it.

    Attributes:
        rate: The sample rate of its input, in hertz.
        labels: The labels that it can give.
        kind: A name in `LOADERS`, or "tagger".
        network: What finds the events.
    """

    network: EventFinder

    def __init__(
        self,
        model: str | Path | None = None,
        lang: str = "en",
        trust: Collection[str] = (),
        device: str = "cpu",
    ) -> None:
        self.lang = check_language(lang)
        path = find_caption_model(model)
        if is_tagger(path):
            tagger = Tagger(path, device)
            self.kind = "tagger"
            self.network = tagger
            self.rate = tagger.rate
        else:
            tensors, description = load_model(path, TASK)
            check_trust(description, {*trust, *OUR_NETWORKS}, path)
            self.kind = description["network"]
            self.network = LOADERS[self.kind](tensors, description, path, device)
            self.rate = RATE
        self.labels = self.network.labels
        self._vocabulary = caption_vocabulary(path)

    @property
    def detector(self) -> FrameDetector:
        """The network, for a caller that needs frame-level outputs.

        Raises:
            SonoformError: If this kind of model has none.
        """
        if not isinstance(self.network, FrameDetector):
            raise SonoformError("this caption model has no frame-level outputs; a detector or a tagger has")
        return self.network

    def __call__(self, blocks: Iterable[np.ndarray], frames: bool = False) -> Caption:
        """Caption a recording that comes in `blocks` of (channels, samples) at `rate`, with its `frames`."""
        if not frames:
            events, duration = self.network.events(blocks)
            return Caption(None, duration, self._sentence(events, duration), events)
        events, duration, outputs = self.detector.events_and_frames(blocks)
        return Caption(None, duration, self._sentence(events, duration), events, frames=outputs)

    def _sentence(self, events: Sequence[Event], duration: float) -> str:
        if self.kind == "reference":
            return say([event.label for event in events], self.lang)
        if self.kind == "timed":
            return describe(events, self.lang)
        return realize_caption(events, duration, self._vocabulary, self.lang)
