"""A choice of task, model and options. It knows its identity without loading the model."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonoform.batch.cache import content_digest
from sonoform.batch.identity import analysis_digest, class_digest
from sonoform.captions.tagger_files import find_caption_model, read_classes, tagger_files
from sonoform.errors import SonoformError
from sonoform.files import digest
from sonoform.gaps import describe_gaps
from sonoform.results import Gap, Result
from sonoform.threads import one_thread
from sonoform.weights import model_path, read_description

if TYPE_CHECKING:
    import numpy as np

OPTIONS = {"sections": ("joint", "hhsmm"), "caption": ("en", "ja")}
MODELS_KEPT = 6
HINT_RANGE = (50, 240)  # beats a minute

_loading = threading.Lock()


class Analyser:
    """Analyses recordings in one way. Threads may share one.

    Args:
        task: "sections" or "caption".
        model: A model file, a run folder, or None for the shipped model. For captions, also a tagger's
            folder or its name on the hub.
        option: The method of the "sections" task, or the language of the "caption" task.
        trust: The classes of the user's that the model may import, such as "my_nets.Tiny".
        bpm: For the "sections" task, about the tempo, if it is known.

    Raises:
        SonoformError: If there is no such option, model file or class, or no such tempo can be tracked.
    """

    def __init__(
        self,
        task: str,
        model: str | PathLike[str] | None,
        option: str,
        trust: Sequence[str] = (),
        bpm: float | None = None,
    ) -> None:
        if option not in OPTIONS[task]:
            raise SonoformError(f"{option!r} is not one of {', '.join(OPTIONS[task])}")
        if option == "hhsmm" and model is not None:
            raise SonoformError("the hhsmm method uses no trained model; give one or the other")
        slowest, fastest = HINT_RANGE
        if bpm is not None and not (isinstance(bpm, Real) and slowest <= float(bpm) <= fastest):
            raise SonoformError(f"bpm must be a number from {slowest} to {fastest}, not {bpm!r}")
        self.bpm = None if bpm is None else float(bpm)
        self.task = task
        self.option = option
        self.model: Path | None = None
        if model is not None:
            self.model = find_caption_model(model) if task == "caption" else model_path(Path(model), task)
        self.trust = (trust,) if isinstance(trust, str) else tuple(sorted(set(trust)))
        self._trusted_code = tuple(map(class_digest, self.trust))

    @cached_property
    def key(self) -> str:
        """Changes whenever results could: with the model, an option, trusted code, or an upgrade."""
        model = [content_digest(path) for path in self._model_files()]
        return digest(self.task, self.option, self.bpm, model, self._trusted_code, analysis_digest())

    def _model_files(self) -> list[Path]:
        """Those of a model that the user has named."""
        if self.model is None:
            return []
        return tagger_files(self.model) if self.model.is_dir() else [self.model]

    def labels(self) -> list[str]:
        """The labels that the model knows, from its file's header. The hhsmm method has none."""
        if self.option == "hhsmm":
            return []
        if self.model and self.model.is_dir():
            return read_classes(self.model).labels
        path = model_path(self.model, self.task)
        description = read_description(path)
        if description.get("task") != self.task:
            raise SonoformError(f"{path}: not a model for `sonoform {self.task}`")
        return description["labels"]

    def load(self) -> Any:
        """The `SectionFinder` or `Captioner`. It is kept, and loaded again only if its files change."""
        stats = [path.stat() for path in self._model_files()]  # a run that is still training replaces them
        version = (tuple((stat.st_ino, stat.st_mtime_ns) for stat in stats), self._trusted_code)
        with _loading:
            return _load(self.task, self.model, self.option, self.trust, version)

    def analyse(self, stream: Callable[[int, list[Gap]], Iterator[np.ndarray]]) -> Result:
        """Analyse a recording on the calling thread alone.

        Args:
            stream: `stream(rate, gaps)` yields (channels, samples) blocks at `rate` Hz, and adds any
                missing or damaged stretches to the list `gaps`.

        Returns:
            The result with those gaps, and with no path.
        """
        model = self.load()
        gaps: list[Gap] = []
        hints: dict[str, float] = {"bpm": self.bpm} if self.bpm else {}
        with one_thread():
            result = model(stream(model.rate, gaps), **hints)
        return replace(result, gaps=tuple(gaps))


@lru_cache(maxsize=MODELS_KEPT)
def _load(task: str, model: Path | None, option: str, trust: tuple[str, ...], _version: object) -> Any:
    with one_thread():
        if task == "sections":
            from sonoform.sections.analysis import SectionFinder

            return SectionFinder(model, option, trust)
        from sonoform.captions.analysis import Captioner

        return Captioner(model, option, trust)


def warn_of_gaps(result: Result, warn: Callable[[str], object]) -> None:
    """If `result` has gaps, give `warn` one line that names its file and their times."""
    if result.gaps:
        warn(f"{result.path}: {describe_gaps(result.gaps)}")
