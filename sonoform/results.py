"""What an analysis returns. Times are in seconds, confidences between 0 and 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """A labelled stretch of time."""

    start: float
    end: float
    label: str


@dataclass(frozen=True)
class Section(Span):
    """One part of a song. Sections of the same music share a `group`: "A", "B", ..."""

    group: str
    confidence: float


@dataclass(frozen=True)
class Event(Span):
    """One sound. `direction` is in degrees from -90 (left) to 90 (right), or None without stereo cues."""

    confidence: float
    direction: float | None = None


@dataclass(frozen=True)
class Gap:
    """A stretch in which the file's sound is missing or damaged. It was analysed as silence."""

    start: float
    end: float
    cause: str  # "missing" or "damaged"


@dataclass(frozen=True)
class SongForm:
    """A song's sections.

    Attributes:
        path: The audio file, or None for an array.
        duration: The length of the recording.
        sections: In order. As analysed, they cover the song from end to end.
        gaps: Where the file's sound is missing or damaged.
    """

    path: str | None
    duration: float
    sections: tuple[Section, ...]
    gaps: tuple[Gap, ...] = ()


@dataclass(frozen=True)
class Caption:
    """The sounds in a recording.

    Attributes:
        path: The audio file, or None for an array.
        duration: The length of the recording.
        caption: The sentence that tells the events.
        events: In order of onset. They may overlap.
        gaps: Where the file's sound is missing or damaged.
    """

    path: str | None
    duration: float
    caption: str
    events: tuple[Event, ...]
    gaps: tuple[Gap, ...] = ()


Result = SongForm | Caption


def spans_of(result: Result) -> tuple[Section | Event, ...]:
    """The sections of a song, or the events of a caption."""
    return result.sections if isinstance(result, SongForm) else result.events
