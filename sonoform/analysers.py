"""A choice of task, model and option. It knows its identity without importing torch, and loads when asked."""

import threading
from functools import cache, cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from sonoform.batch.cache import content_digest
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest

OPTIONS = {"sections": ("joint", "hhsmm"), "caption": ("en", "ja")}

_loading = threading.Lock()


class Analyser:
    """`option` is the method of the "sections" task, or the language of the "caption" task."""

    def __init__(self, task: str, model: str | PathLike[str] | None, option: str) -> None:
        from sonoform.weights import model_path

        if option not in OPTIONS[task]:
            raise SonoformError(f"{option!r} is not one of {', '.join(OPTIONS[task])}")
        if option == "hhsmm" and model is not None:
            raise SonoformError("the hhsmm method uses no trained model; give one or the other")
        self.task, self.option = task, option
        self.model = None if model is None else model_path(Path(model), task)

    @cached_property
    def key(self) -> str:
        """Changes whenever results could: with the model's content, the option, or an upgrade."""
        return digest(
            self.task, self.option, self.model and content_digest(self.model), _installation_digest()
        )

    def load(self) -> Any:
        """The `SectionFinder` or `Captioner`."""
        stat = self.model and self.model.stat()  # a run that is still training replaces its model
        with _loading:
            return _load(self.task, self.model, self.option, stat and (stat.st_ino, stat.st_mtime_ns))


@lru_cache(maxsize=6)
def _load(task: str, model: Path | None, option: Any, _version: object) -> Any:
    if task == "sections":
        from sonoform.sections.analysis import SectionFinder

        return SectionFinder(model, option)
    from sonoform.captions.analysis import Captioner

    return Captioner(model, option)


@cache
def _installation_digest() -> str:
    """The code and shipped models themselves: a version number does not change between commits."""
    package = Path(__file__).parent
    code = []
    for folder in ("audio", "sections", "captions", "inference"):
        code += sorted((package / folder).rglob("*.py"))
    models = sorted(package.glob("models/*.safetensors"))
    return digest(*map(file_digest, code), *map(content_digest, models))
