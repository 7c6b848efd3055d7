"""A trained captioner, from its file to a `Caption`."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sonoform.captions import RATE
from sonoform.captions.reference import ReferenceCaptioner
from sonoform.captions.sentences import check_language, describe, parse, say
from sonoform.captions.timed import TimedCaptioner
from sonoform.classes import check_trust
from sonoform.errors import SonoformError
from sonoform.results import Caption, Event
from sonoform.weights import load_model, model_path

Network = ReferenceCaptioner | TimedCaptioner
NETWORKS: dict[str, Any] = {"reference": ReferenceCaptioner, "timed": TimedCaptioner}
REFERENCE_SECONDS = 60


class Captioner:
    """Captions audio with a model file, a run folder or the shipped model. Threads may share one."""

    rate = RATE

    def __init__(
        self, model: str | Path | None = None, lang: str = "en", trust: Collection[str] = ()
    ) -> None:
        self.lang = check_language(lang)
        tensors, description = load_model(model_path(model, "caption"), "caption")
        check_trust(description, trust, model)
        self.labels: list[str] = description["labels"]
        self.network: Network = NETWORKS[description["network"]](self.labels, **description["settings"])
        self.network.load_state_dict(tensors)
        self.network.eval()
        if isinstance(self.network, TimedCaptioner):
            self.network.classifier.check_encoders()

    def __call__(self, blocks: Iterable[np.ndarray]) -> Caption:
        """The caption of (channels, samples) blocks at `rate`."""
        if isinstance(self.network, ReferenceCaptioner):
            return self._untimed(self.network, blocks)
        events, duration = self.network.events(blocks)
        return Caption(None, duration, describe(events, self.lang), events)

    def _untimed(self, network: ReferenceCaptioner, blocks: Iterable[np.ndarray]) -> Caption:
        """The reference captioner knows only the order of its events, so each spans the recording."""
        held, duration = [], 0.0
        for block in blocks:
            held.append(block)
            if (duration := duration + block.shape[1] / RATE) > REFERENCE_SECONDS:
                raise SonoformError(
                    f"the reference captioner hears at most {REFERENCE_SECONDS} s; use a timed model"
                )
        samples = np.concatenate(held, 1)
        [(text, probability)] = (
            network.captions([samples]) if samples.any() else [(say([], network.lang), 1.0)]
        )
        if (labels := parse(text, self.labels, network.lang)) is None:
            raise SonoformError(f"the model wrote {text!r}, which is not a caption; train it for longer")
        events = tuple(Event(0.0, duration, label, probability) for label in labels)
        return Caption(None, duration, say(labels, self.lang), events)
