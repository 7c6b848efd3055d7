"""What an analysis returns. Times are in seconds, confidences between 0 and 1."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

from sonoform.results.rhythm import infer_metre

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure
    from pandas import DataFrame

LANGUAGES = ("en", "ja")  # of captions and pages
BAR_LINE_SLACK = 0.1  # seconds by which a boundary may miss a bar line, as one that is typed does


MAX_LISTED_GAPS = 5


@dataclass(frozen=True)
class Span:
    """A labelled time interval."""

    start: float
    end: float
    label: str


@dataclass(frozen=True)
class Section(Span):
    """One part of a song.

    Attributes:
        group: "A", "B", ..., which sections of the same music share.
        confidence: The probability that the label is right.
        bars: How many bars start in it, or None if it has no beats. Its `SongForm` counts them.
    """

    group: str
    confidence: float
    bars: int | None = None


@dataclass(frozen=True)
class RunnerUp:
    """Another label that an event might have, with the network's mean probability of it."""

    label: str
    probability: float


@dataclass(frozen=True)
class Event(Span):
    """One sound.

    Attributes:
        confidence: The probability that the label is right.
        direction: In degrees from -90 (left) to 90 (right), or None without stereo cues.
        runners_up: The next likeliest labels, the likeliest first.
    """

    confidence: float
    direction: float | None = None
    runners_up: tuple[RunnerUp, ...] = field(default=(), compare=False)


@dataclass(frozen=True, eq=False)
class Frames:
    """The networks' outputs over time, before any decoding. The last four are given only for songs.

    Attributes:
        times: (T,) the centre of each frame.
        labels: The K classes.
        probabilities: (T, K) of each class. A song's add up to 1, and a caption's are independent.
        embeddings: (T, D) what the network represents each frame by.
        boundary: (T,) the probability that a section starts in each frame.
        beat_times: (B,) the centre of each of the beat tracker's shorter frames.
        beat: (B,) the probability of a beat.
        downbeat: (B,) the probability of a downbeat.
    """

    times: np.ndarray
    labels: list[str]
    probabilities: np.ndarray
    embeddings: np.ndarray
    boundary: np.ndarray | None = None
    beat_times: np.ndarray | None = None
    beat: np.ndarray | None = None
    downbeat: np.ndarray | None = None


@dataclass(frozen=True)
class Gap:
    """An interval in which the file's sound is missing or damaged. It was analysed as silence."""

    start: float
    end: float
    cause: str  # "missing" or "damaged"


class Presentable:
    """The methods that both kinds of result have. A notebook shows a result as a playable timeline.

    The exporters do the work, and they import this module. So `sonoform/__init__.py` supplies them.
    """

    presenter: ClassVar[Callable[[], ModuleType]]  # returns `sonoform.notebook`

    def plot(self) -> Figure:
        """Draw the timeline. The figure shows in a notebook, and need not be closed."""
        return Presentable.presenter().plot(self)

    def to_dataframe(self) -> DataFrame:
        """A row for each section or event, with a column for each of its fields."""
        return Presentable.presenter().to_dataframe(self)

    def save(self, path: str | PathLike[str], format: str | None = None) -> Path:
        """Write the result, whole or not at all. `sonoform.load` reads its JSON back.

        Args:
            path: The file, such as "song.json" or "song.mid". One that exists is replaced.
            format: A name that `--format` takes. The default is the one that `path` ends in.

        Returns:
            The file.

        Raises:
            SonoformError: If there is no such format, or it needs audio that is not available.
        """
        return Presentable.presenter().save(self, Path(path), format)

    def _repr_html_(self) -> str:
        return Presentable.presenter().to_html(self)


@dataclass(frozen=True)
class SongForm(Presentable):
    """A song's sections, beats and bars.

    Attributes:
        path: The audio file, or None for an array or bytes.
        duration: The length of the recording.
        sections: In order. As analysed, they cover the song from end to end.
        gaps: Where the file's sound is missing or damaged.
        bpm: The usual tempo in beats a minute, or None if there is no steady pulse.
        beats: In order. There are none in a passage with no steady pulse.
        downbeats: The beats that start a bar.
        metre: The usual time signature, such as "4/4" or "6/8", or None if there are no beats. In a compound
            metre a beat is a dotted quarter. If it is not given, it is inferred from the bars.
        frames: The networks' outputs, if they were asked for. They are not saved with the result.
    """

    path: str | None
    duration: float
    sections: tuple[Section, ...]
    gaps: tuple[Gap, ...] = ()
    bpm: float | None = None
    beats: tuple[float, ...] = ()
    downbeats: tuple[float, ...] = ()
    metre: str | None = None
    frames: Frames | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        """Count each section's bars here, so that no change to its times can leave the count wrong."""
        counted = []
        for section in self.sections:
            bars = _count_within(self.downbeats, section)
            has_pulse = bars or _count_within(self.beats, section)
            counted.append(replace(section, bars=bars if has_pulse else None))
        object.__setattr__(self, "sections", tuple(counted))
        metre = (self.metre or infer_metre(self.beats, self.downbeats)) if self.beats else None
        object.__setattr__(self, "metre", metre)


def _count_within(times: tuple[float, ...], span: Span) -> int:
    return bisect_left(times, span.end - BAR_LINE_SLACK) - bisect_left(times, span.start - BAR_LINE_SLACK)


@dataclass(frozen=True)
class Caption(Presentable):
    """The sounds in a recording.

    Attributes:
        path: The audio file, or None for an array or bytes.
        duration: The length of the recording.
        caption: The sentence that describes the events.
        events: In order of onset. They may overlap.
        gaps: Where the file's sound is missing or damaged.
        frames: The network's outputs, if they were asked for. They are not saved with the result.
    """

    path: str | None
    duration: float
    caption: str
    events: tuple[Event, ...]
    gaps: tuple[Gap, ...] = ()
    frames: Frames | None = field(default=None, compare=False, repr=False)


Result = SongForm | Caption


def spans_of(result: Result) -> tuple[Section | Event, ...]:
    """The sections of a `result` that is a song, or the events of one that is a caption."""
    return result.sections if isinstance(result, SongForm) else result.events


def describe_gaps(gaps: Sequence[Gap]) -> str:
    """One line on a file's gaps, to follow the file's name in a warning.

    Args:
        gaps: At least one gap, in order of time. Past the first few, they are only counted.

    Returns:
        Such as "sound is missing from 0:20.00 to 0:30.00; analysed as silence".
    """
    listed = gaps[:MAX_LISTED_GAPS]
    unlisted = gaps[MAX_LISTED_GAPS:]
    intervals = [f"{gap.cause} from {_clock_time(gap.start)} to {_clock_time(gap.end)}" for gap in listed]
    if unlisted:
        seconds = sum(gap.end - gap.start for gap in unlisted)
        intervals.append(f"and for {seconds:.2f} s more up to {_clock_time(unlisted[-1].end)}")
    return f"sound is {', '.join(intervals)}; analysed as silence"


def _clock_time(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 60 * 100)
    return f"{minutes}:{hundredths / 100:05.2f}"


def warn_of_gaps(result: Result, warn: Callable[[str], object]) -> None:
    """If `result` has gaps, give `warn` one line that names its file and their times."""
    if result.gaps:
        warn(f"{result.path}: {describe_gaps(result.gaps)}")
