"""What the writer of a format is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from sonoform.files import encoded
from sonoform.results import Event, Result, Section, spans_of

if TYPE_CHECKING:
    import numpy as np

Opener = Callable[[str], AbstractContextManager[BinaryIO]]


@dataclass(frozen=True)
class Export:
    """One result on its way to one format.

    Attributes:
        result: What to write.
        folder: Where the file will lie, for formats that point at the audio.
        stream: `stream(rate)` yields the recording as float32 (channels, samples) blocks at `rate` Hz.
        open: `open("")` opens the format's file for writing. A format that is a folder gives the name of
            each file in it instead.
    """

    result: Result
    folder: Path
    stream: Callable[[int], Iterable[np.ndarray]]
    open: Opener

    @property
    def audio(self) -> Path:
        """The recording's file."""
        return Path(self.result.path or "")

    @property
    def spans(self) -> tuple[Section | Event, ...]:
        """The result's sections or events."""
        return spans_of(self.result)

    def write_text(self, text: str) -> None:
        """Make `text` the whole of the format's file, in UTF-8."""
        with self.open("") as file:
            file.write(encoded(text))
