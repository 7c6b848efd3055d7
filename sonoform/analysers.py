"""The `Analyser`: a task with its model and options, which has a cache key before the model is loaded."""

from __future__ import annotations

import inspect
import re
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sonoform.allocator import expect_large_arrays
from sonoform.captions.taggers.model_files import (
    caption_vocabulary,
    find_caption_model,
    is_tagger,
    read_classes,
    tagger_files,
)
from sonoform.captions.text.vocabulary import PACKAGE_TABLE
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest
from sonoform.models.class_paths import import_class
from sonoform.models.files import model_path, read_description
from sonoform.result_cache import content_digest
from sonoform.results import LANGUAGES, Gap, Result
from sonoform.results.serialization import Json, RecordingDigests, to_document
from sonoform.sections.labels import DETECTOR_KEY, FIRST_DETECTOR, NON_MUSIC, marks_non_music
from sonoform.threads import cores, device_lock, one_thread
from sonoform.versions import RESULT_VERSIONS

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")

OPTIONS = {"sections": ("joint", "hhsmm"), "caption": LANGUAGES}
MODELS_KEPT = 6
HINT_RANGE = (50, 240)  # beats a minute

_loading = threading.Lock()


class Analyser:
    """Analyses recordings in one way. Threads may share one.

    Args:
        task: "sections" or "caption".
        model: A model file, a run folder, or None for the shipped model. For captions, also a tagger.
        option: The method of the "sections" task, or the language of the "caption" task.
        trust: The classes of the user's that the model may import, such as "my_nets.Tiny".
        bpm: For the "sections" task, the approximate tempo, if it is known.
        device: Where the network runs, by torch's name for it, such as "cuda", "cuda:1" or "mps".
        beat_tracker: For the "sections" task, a model file or run folder in place of the shipped tracker.
        voice_detector: The same, in place of the shipped voice detector.
        frames: Whether results are to have their `frames`.

    Raises:
        SonoformError: If there is no such option, model file, class or device, or the tempo is out of range.
    """

    def __init__(
        self,
        task: str,
        model: str | PathLike[str] | None,
        option: str,
        trust: Sequence[str] = (),
        bpm: float | None = None,
        device: str = "cpu",
        beat_tracker: str | PathLike[str] | None = None,
        voice_detector: str | PathLike[str] | None = None,
        frames: bool = False,
    ) -> None:
        if option not in OPTIONS[task]:
            raise SonoformError(f"{option!r} is not one of {', '.join(OPTIONS[task])}")
        if option == "hhsmm" and model is not None:
            raise SonoformError("the hhsmm method uses no trained model; give one or the other")
        if option == "hhsmm" and frames:
            raise SonoformError("the hhsmm method has no network, and so no frame-level outputs")
        slowest, fastest = HINT_RANGE
        if bpm is not None and not (isinstance(bpm, Real) and slowest <= float(bpm) <= fastest):
            raise SonoformError(f"bpm must be a number from {slowest} to {fastest}, not {bpm!r}")
        self.bpm = None if bpm is None else float(bpm)
        self.task = task
        self.frames = frames
        self.option = option
        self.model: Path | None = None
        if model is not None:
            self.model = find_caption_model(model) if task == "caption" else model_path(model, task)
        self.beat_tracker = None if beat_tracker is None else model_path(beat_tracker, "beats")
        self.voice_detector = None if voice_detector is None else model_path(voice_detector, "voice")
        self.trust = (trust,) if isinstance(trust, str) else tuple(sorted(set(trust)))
        self._trusted_code = tuple(map(_class_digest, self.trust))
        self.device = str(device)
        if self.device != "cpu":
            _check_device(self.device)

    @cached_property
    def key(self) -> str:
        """Changes whenever results could: with the weights, an option, trusted code, or an upgrade.

        A tempo hint is not part of it, because that belongs to one recording.
        """
        files = [content_digest(path) for path in (*self._model_files(), *self._package_files())]
        return digest(self.task, self.option, files, self._trusted_code, RESULT_VERSIONS[self.task])

    def _package_files(self) -> list[Path]:
        """The shipped weights and tables that the results depend on."""
        if self.task == "caption":  # a user's model may hold no words of its own
            return [PACKAGE_TABLE if self.model else model_path(None, "caption")]
        names = ["beats", "voice"] if self.model or self.option == "hhsmm" else ["beats", "voice", "sections"]
        replaced = {"beats": self.beat_tracker, "voice": self.voice_detector}
        return [model_path(None, name) for name in names if not replaced.get(name)]

    def document(self, result: Result, recording: RecordingDigests, bpm: float | None = None) -> Json:
        """The JSON that users get for a `result` of `recording`. `bpm` is as in `analyse`."""
        hint = {"bpm_hint": bpm or self.bpm} if bpm or self.bpm else {}
        return to_document(result, recording, self.key, **self.wording, **hint)

    @cached_property
    def wording(self) -> Json:
        """The keys of a caption's JSON with which it can be rewritten after an edit, without the model."""
        if self.task != "caption":
            return {}
        words = caption_vocabulary(self.model).own_wording() if self.model else {}
        return {"lang": self.option, "words": words} if words else {"lang": self.option}

    def _model_files(self) -> list[Path]:
        """The files of the models that the user has named, if any."""
        if self.model and is_tagger(self.model):
            return tagger_files(self.model)
        return [path for path in (self.model, self.beat_tracker, self.voice_detector) if path]

    def labels(self) -> list[str]:
        """The labels that the model knows, from its file's header. The hhsmm method adds only letters."""
        if self.option == "hhsmm":
            return [NON_MUSIC]
        if self.model and is_tagger(self.model):
            return read_classes(self.model).labels
        path = model_path(self.model, self.task)
        description = read_description(path)
        if description.get("task") != self.task:
            raise SonoformError(f"{path}: not a model for `sonoform {self.task}`")
        if marks_non_music(description["labels"], description.get(DETECTOR_KEY, FIRST_DETECTOR)):
            return [*description["labels"], NON_MUSIC]
        return description["labels"]

    def load(self) -> Any:
        """The `SectionFinder` or `Captioner`. It is kept, and loaded again only if its files change."""
        stats = [path.stat() for path in self._model_files()]  # a run that is still training replaces them
        version = (tuple((stat.st_ino, stat.st_mtime_ns) for stat in stats), self._trusted_code)
        with _loading:
            parts = (self.beat_tracker, self.voice_detector)
            return _load(self.task, self.model, self.option, self.trust, self.device, parts, version)

    def analyse(
        self, stream: Callable[[int, list[Gap]], Iterator[np.ndarray]], bpm: float | None = None
    ) -> Result:
        """Analyse a recording on the calling thread alone.

        Args:
            stream: `stream(rate, gaps)` yields (channels, samples) blocks at `rate` Hz, and adds any
                missing or damaged intervals to the list `gaps`.
            bpm: A tempo hint for this recording, in place of the analyser's own.

        Returns:
            The result with those gaps, and with no path.
        """
        gaps: list[Gap] = []
        options: dict[str, Any] = {"bpm": bpm or self.bpm} if bpm or self.bpm else {}
        if self.frames:
            options["frames"] = True
        result = self.run(lambda model, blocks: model(blocks, **options), lambda rate: stream(rate, gaps))
        return replace(result, gaps=tuple(gaps))

    def run(
        self, work: Callable[[Any, Iterator[np.ndarray]], T], stream: Callable[[int], Iterator[np.ndarray]]
    ) -> T:
        """Return `work(model, blocks)` on the calling thread alone. `stream(rate)` yields those blocks."""
        model = self.load()
        # A captioner uses its device throughout. A section model takes the lock itself, for one step.
        lock = device_lock(self.device if self.task == "caption" else "cpu")
        with one_thread(), lock:
            return work(model, _decoded_without(lock, stream(model.rate)))


def _decoded_without(lock: threading.Lock, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield `blocks` to a thread that holds `lock`, and let other threads have it while each is decoded."""
    while True:
        lock.release()
        try:
            block = next(blocks, None)
        finally:
            lock.acquire()
        if block is None:
            return
        yield block


def _check_device(device: str) -> None:
    import torch

    try:
        with device_lock(device), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the error gives the same cause
            torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on how torch was built
        cause = re.split(r"\n|\. ", str(error))[0]
        raise SonoformError(f"torch cannot use the device {device!r}: {cause}") from error


@lru_cache(maxsize=MODELS_KEPT)
def _load(
    task: str,
    model: Path | None,
    option: str,
    trust: tuple[str, ...],
    device: str,
    parts: tuple[Path | None, Path | None],
    _version: object,
) -> Any:
    expect_large_arrays()
    if task == "sections" and cores() > 1:
        from sonoform.inference.precompile import precompile

        precompile()
    with one_thread(), device_lock(device):
        if task == "sections":
            from sonoform.sections.analysis import SectionFinder

            finder = SectionFinder(model, option, trust, *parts)
            if finder.model:
                finder.model.network.to(device)
            return finder
        from sonoform.captions.captioner import Captioner

        return Captioner(model, option, trust, device)


def _class_digest(name: str) -> str:
    """Import the trusted class at the path `name`, and hash the source files of it and of its bases."""
    try:
        trusted = import_class(name)
    except SyntaxError as error:
        raise SonoformError(f"cannot import {name} ({error})") from error
    # A process that outlives an edit still runs the old code. Its results must not pass for the new code's.
    return digest(name, _first_files_digest(trusted), _files_digest(trusted))


@cache
def _first_files_digest(trusted: Any) -> str:
    """Hash a class's files as they were at first use. One from a notebook has none, and gets a random id."""
    return _files_digest(trusted) or uuid.uuid4().hex


def _files_digest(trusted: Any) -> str | None:
    definitions = inspect.getmro(trusted) if inspect.isclass(trusted) else [trusted]
    modules = [sys.modules.get(definition.__module__) for definition in definitions]
    files = [Path(getattr(module, "__file__", None) or "") for module in modules]
    if not files[0].is_file():
        return None
    return digest(*(file_digest(path) for path in files if path.is_file()))
