"""The Python interface. A model is loaded on first use and then kept."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sonoform.analysers import Analyser
from sonoform.errors import SonoformError
from sonoform.results import Caption, SongForm

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sonoform.captions.search import Match

FilePath = str | PathLike[str]


def find_sections(
    audio: FilePath | ArrayLike,
    sample_rate: int | None = None,
    *,
    model: FilePath | None = None,
    method: Literal["joint", "hhsmm"] = "joint",
) -> SongForm:
    """A song's sections.

    `audio` is a file, or an array or tensor with its `sample_rate`. `model` is a run folder or a model file;
    the default is the shipped one. `method="hhsmm"` gives lettered groups and needs no trained model.
    """
    return _analyse(Analyser("sections", model, method), audio, sample_rate)


def caption(
    audio: FilePath | ArrayLike,
    sample_rate: int | None = None,
    *,
    model: FilePath | None = None,
    lang: Literal["en", "ja"] = "en",
) -> Caption:
    """The sounds in a recording, and a sentence that tells them. Arguments are those of `find_sections`."""
    return _analyse(Analyser("caption", model, lang), audio, sample_rate)


def search(query: str, paths: FilePath | Iterable[FilePath], *, model: FilePath | None = None) -> list[Match]:
    """Where the sounds of a query such as "dog then rain" come in that order, best first.

    `paths` are audio files, saved JSON captions or folders of either. Captions are kept in the user's cache,
    so each file is analysed once. A file that cannot be read gives a warning.
    """
    from sonoform.batch.running import Batch, search_files

    batch = Batch(Analyser("caption", model, "en"), warn=lambda message: warnings.warn(message, stacklevel=2))
    return search_files(query, [paths] if isinstance(paths, str | PathLike) else list(paths), batch)


def _analyse(analyser: Analyser, audio: Any, sample_rate: int | None) -> Any:
    from sonoform.audio import check_audio, stream_array, stream_audio

    is_file = isinstance(audio, str | PathLike)
    if is_file and sample_rate is not None:
        raise SonoformError("sample_rate is for arrays; a file has its own")
    if not is_file and sample_rate is None:
        raise SonoformError("an array needs its rate, such as sample_rate=44100")
    if is_file:
        check_audio(audio)
    model = analyser.load()
    if sample_rate is not None:
        return model(stream_array(audio, sample_rate, model.rate))
    return replace(model(stream_audio(audio, model.rate)), path=str(Path(audio)))
