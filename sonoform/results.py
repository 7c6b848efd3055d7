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
    """A song's sections, which cover it without gaps. `path` is None for an array."""

    path: str | None
    duration: float
    sections: tuple[Section, ...]


@dataclass(frozen=True)
class Caption:
    """A recording's events in order of onset, and the sentence that tells them."""

    path: str | None
    duration: float
    caption: str
    events: tuple[Event, ...]
