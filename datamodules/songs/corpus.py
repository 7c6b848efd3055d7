"""An annotated song of any data set, and the identity that matches its copies in other data sets."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoform.audio import stream_audio, to_mono
from sonoform.files import digest
from sonoform.results import Span
from sonoform.sections.features.spectra import RATE
from sonoform.sections.labels import Annotated, plain, relabel


@dataclass(frozen=True)
class Song:
    """A song with its annotation.

    Attributes:
        id: Its name in its data set.
        source: The data set's name.
        artist: For splits that keep an artist's songs together.
        identity: The same for every copy or rendering of a song. A model lists those that it was trained on.
        content: A digest of all that its sound is made from. It names the cached features.
        sound: Gives its mono samples in blocks at `RATE`; or for Billboard, the file of its chroma.
        sections: In order, in seconds.
        singing: The start and end of each interval in which someone sings, if that is annotated.
        file: Gives its audio file, if it has one, for front ends that want another sample rate.
    """

    id: str
    source: str
    artist: str
    identity: str
    content: str
    sound: Callable[[], Iterable[np.ndarray]] | Path
    sections: tuple[Annotated, ...]
    singing: tuple[tuple[float, float], ...] = ()
    file: Callable[[], Path] | None = None


def mono_blocks(path: Path, rate: int = RATE) -> Iterator[np.ndarray]:
    """Read the audio file `path` as blocks of (samples,), at `rate` in hertz."""
    return map(to_mono, stream_audio(path, rate))


def normal_form(name: str) -> str:
    """Return a song's `name` in Unicode's composed form, since macOS decomposes accents in file names."""
    return unicodedata.normalize("NFC", name)


def as_section(span: Span, labels: Sequence[str], group: str | None = None, sung: bool = True) -> Annotated:
    """Put a section of a data set into a label set.

    Args:
        span: With the annotator's word as its label.
        labels: The label set.
        group: Names its music. By default, sections of the same word are the same music.
        sung: Whether someone sings in it.
    """
    label = relabel(span.label, labels, sung)
    return Annotated(span.start, span.end, label, word=span.label, group=group or plain(span.label))


IDENTITY_DIGITS = 12


def lead_artist(credit: str) -> str:
    """Return one spelling for the artist of a `credit`: alone, with a band and with guests."""
    lead = re.split(r",| & | and | with | feat", credit.casefold())[0]
    return re.sub(r"\W", "", lead.strip().removeprefix("the "))


def credited_identity(artist: str, title: str) -> str:
    """Return the identity of the song of this `title` by an `artist`, as `lead_artist` spells one."""
    return digest(artist, title.casefold())[:IDENTITY_DIGITS]
