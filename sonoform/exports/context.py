"""What the writers of formats are given: an `Export` for one result, or a `Library` for a folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from sonoform.audio_metadata import Tags
from sonoform.errors import SonoformError
from sonoform.files import digest, drafting, encoded, pure_path
from sonoform.results import Event, Result, Section, spans_of
from sonoform.results.serialization import Json

if TYPE_CHECKING:
    import numpy as np

Opener = Callable[[str], AbstractContextManager[BinaryIO]]
Stream = Callable[[int], Iterable["np.ndarray"]]

INDEX = "index.html"
PAGE_KEY_DIGITS = 12


@dataclass(frozen=True)
class Export:
    """The inputs of a writer: one result, its audio, and where to write.

    Attributes:
        result: What to write.
        folder: Where the file will lie, for formats that point at the audio.
        stream: `stream(rate)` yields the recording as float32 (channels, samples) blocks at `rate` Hz.
            It is None if the audio is not available.
        open: `open("")` opens the format's file for writing. A format that is a folder gives the name of
            each file in it instead.
        lang: The language of the page, "en" or "ja".
        document: The result's whole JSON, with its digests and any keys that its user has added.
        json_name: The name of that JSON's file, if it has one.
        tags: The audio file's tags.
        page: The path of the result's page from the library's index, or empty if there is no index.
        depth: How many folders below `--out` the file lies, or None if it is not in such a folder.
    """

    result: Result
    folder: Path
    stream: Stream | None
    open: Opener
    lang: str = "en"
    document: Json | None = None
    json_name: str = ""
    tags: Tags = field(default_factory=Tags)
    page: str = ""
    depth: int | None = None

    @property
    def audio(self) -> Path:
        """The recording's file."""
        return Path(self.result.path or "")

    @property
    def audio_name(self) -> str:
        """The name of that file, even if its path is from another system."""
        return pure_path(self.result.path or "").name

    @property
    def title(self) -> str:
        """The recording's title, or else the name of its file."""
        return self.tags.title or Path(self.audio_name or self.json_name).stem

    @property
    def spans(self) -> tuple[Section | Event, ...]:
        """The result's sections or events."""
        return spans_of(self.result)

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        """`stream(rate)`, for a format that needs the audio.

        Raises:
            SonoformError: If the audio is not available.
        """
        if self.stream is None:
            where = f" at {self.result.path}" if self.result.path else ""
            raise SonoformError(f"this format needs the audio that was analysed, which was not found{where}")
        return iter(self.stream(rate))

    def index_url(self, step: str = "") -> str:
        """A link from the page to the index.

        Args:
            step: "previous" or "next" to have the index pass the visitor on. Only the index knows the
                neighbours, so no page has to be written again when they change.
        """
        index = "../" * self.page.count("/") + INDEX
        return f"{index}?{step}={page_key(self.page)}" if step else index

    def write_text(self, text: str) -> None:
        """Make `text` the whole of the format's file, in UTF-8."""
        with self.open("") as file:
            file.write(encoded(text))


class Drafts(ExitStack):
    """Drafts of the file at `path`, or of files in that folder. Those not moved by the end are deleted.

    Attributes:
        files: The draft of each file that has been opened.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self.files: dict[Path, Path] = {}

    def open(self, part: str) -> BinaryIO:
        """What `Export.open` takes. `part` is a name in the folder, or empty for the one file."""
        target = self._path / part
        self.files[target] = self.enter_context(drafting(target))
        return self.files[target].open("wb")


def page_key(page: str) -> str:
    """Hash the path `page`, so that a page can identify itself to the index without its folders' names."""
    return digest(page)[:PAGE_KEY_DIGITS]


class LibraryItem(NamedTuple):
    """One result in a library.

    Attributes:
        stem: Its JSON's path from the library's folder, without the suffix.
        page: The path of its page, or empty if it has none.
        title: From the audio's tags, or empty.
        artist: From the audio's tags, or empty.
        is_missing: Whether its audio is no longer where it was last seen.
        task: "sections" or "caption".
        labels: The labels that occur in it.
        words: Its model's own wording for them, if any.
        summary: What the index shows of it, as JSON.
    """

    stem: str
    page: str
    title: str
    artist: str
    is_missing: bool
    task: str
    labels: Sequence[str]
    words: Json | None
    summary: str


class CollectionTrack(NamedTuple):
    """A song for a DJ's collection: its result, the full path of its audio, and that file's tags."""

    item: LibraryItem
    audio: PurePath
    tags: Tags

    @property
    def title(self) -> str:
        """Its title, or else the name of its file."""
        return self.tags.title or self.audio.stem


@dataclass(frozen=True)
class Library:
    """The inputs of a writer that covers a folder. Results are read one at a time, to bound memory.

    Attributes:
        name: The folder's name.
        lang: The language of the index, "en" or "ja".
        items: Every result, in order of name.
        read: Reads an item's result.
        songs: Finds the audio of each song, and lists each file once.
        warn: Called with each one-line warning.
    """

    name: str
    lang: str
    items: Sequence[LibraryItem]
    read: Callable[[LibraryItem], Result]
    songs: Callable[[], Sequence[CollectionTrack]]
    warn: Callable[[str], None]
