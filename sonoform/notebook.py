"""Results in Python: plotting, tabulating, displaying and saving one result or many."""

from __future__ import annotations

import base64
import io
import warnings
import weakref
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from itertools import chain, count
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar

from sonoform.audio_metadata import Tags, identify, read_tags, remember_location
from sonoform.batch.store import ResultStore
from sonoform.batch.workers import Workers
from sonoform.errors import SonoformError
from sonoform.exports import FORMATS, LIBRARY_FORMATS, write_format
from sonoform.exports.context import Drafts, Export, Stream
from sonoform.exports.timeline import SHORTEST_SECONDS, ticks
from sonoform.files import encoded, is_same_path
from sonoform.results import Event, Result, Section, SongForm, spans_of
from sonoform.results.serialization import Json, json_text, language_of, task_of, to_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

SOUND_RATE = 22_050
SOUND_BIT_RATE = 48_000  # 360 kB a minute, in mono: a notebook's file holds every sound that it shows
LONGEST_SOUND_SECONDS = 20 * 60
MAX_TICKS = 10

MAX_SHOWN = 30

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class ResultOrigin:
    """Lazy access to a result's JSON and audio, which the result itself does not hold.

    Attributes:
        document: Gives the result's whole JSON.
        audio: Gives the file with its sound, or None.
        samples: Gives the array with its sound, or None once the user has let go of it.
        sample_rate: That array's sample rate, in Hz.
        name: The relative path, with a suffix, after which it is named in a folder of results.
    """

    document: Callable[[], Json]
    audio: Callable[[], Path | None] = lambda: None
    samples: Callable[[], Any] = lambda: None
    sample_rate: int = 0
    name: Path | None = None

    def stream(self) -> Stream | None:
        """What `Export.stream` takes."""
        from sonoform.audio import stream_array, stream_audio

        if audio := self.audio():
            return lambda rate: stream_audio(audio, rate, [])  # the result has reported its gaps
        samples = self.samples()
        return None if samples is None else partial(stream_array, samples, self.sample_rate)

    def portable_document(self) -> Json:
        """The JSON, with a path that leads to the audio from here."""
        document = self.document()
        audio = self.audio()
        if audio and not is_same_path(document.get("path"), audio):
            return document | {"path": str(audio)}
        return document


_origins: dict[int, ResultOrigin] = {}  # by the `id` of each result that is alive


def set_origin(result: Result, origin: ResultOrigin) -> None:
    """Keep `origin`, which must not refer to `result` itself, for as long as that lives."""
    _origins[id(result)] = origin
    weakref.finalize(result, _origins.pop, id(result), None)


def origin_of(result: Result) -> ResultOrigin:
    """The origin of `result`. One that the user has made or changed is saved as a correction."""
    if id(result) in _origins:
        return _origins[id(result)]
    audio = partial(existing, Path(result.path or "").absolute())

    def document() -> Json:
        file = audio()
        digests = asdict(identify(file)) if file else {}
        return to_json(result) | digests | {"checksum": ""}

    return ResultOrigin(document, audio)


def existing(audio: Path) -> Path | None:
    """`audio` if it is still there."""
    return audio if audio.is_file() else None


def plot(result: Result) -> Figure:
    """The timeline of `result`."""
    from sonoform.exports.plots import draw_result

    return draw_result(result)


def to_dataframe(result: Result) -> DataFrame:
    """A row for each section or event of `result`."""
    return data_frame([asdict(span) for span in spans_of(result)], span_columns(result))


def span_columns(result: Result) -> list[str]:
    """The fields of the sections or events of `result` that hold one value each."""
    span_type = Section if isinstance(result, SongForm) else Event
    return [field.name for field in fields(span_type) if field.name != "runners_up"]


def data_frame(rows: list[dict[str, object]], columns: list[str]) -> DataFrame:
    """`rows` under `columns`. A column has the same type whether or not it has gaps."""
    import pandas as pd

    types = {"start": float, "end": float, "confidence": float, "direction": float, "bars": "Int64"}
    return pd.DataFrame(rows, columns=columns).astype(
        {name: types[name] for name in columns if name in types}
    )


def save(result: Result, path: Path, format: str | None) -> Path:
    """Write `result` to `path` in `format`, or if that is None in the format that `path` ends in."""
    format = _checked_format(result, path, format)
    origin = origin_of(result)
    audio = origin.audio()
    if audio and path.exists() and path.samefile(audio):
        raise SonoformError(f"{path}: that is the recording itself")
    document = origin.portable_document()
    with Drafts(path) as drafts:
        if format == "json":
            with drafts.open("") as file:
                file.write(encoded(json_text(document, indent=2)))
        else:
            export = Export(
                replace(result, path=str(audio)) if audio else result,
                path.parent,
                origin.stream(),
                drafts.open,
                language_of(document),
                document,
                f"{path.stem}.json",
                read_tags(audio) if audio else Tags(rate=origin.sample_rate),
            )
            write_format(format, export)
        for target, draft in drafts.files.items():
            draft.replace(target)
    if format == "html" and audio:
        remember_location(identify(audio), str(audio.resolve()))
    return path


def _checked_format(result: Result, path: Path, format: str | None) -> str:
    task = task_of(result)
    suffixes = {"json": ".json"} | {
        name: known.suffix for name, known in FORMATS.items() if task in known.tasks
    }
    if format is None:
        fitting = [name for name, suffix in suffixes.items() if path.name.lower().endswith(suffix)]
        if not fitting:
            raise SonoformError(
                f"{path}: end its name in one of {', '.join(suffixes.values())}, or give format="
            )
        return max(fitting, key=lambda name: len(suffixes[name]))  # ".reaper.csv" also ends in ".csv"
    if format not in suffixes:
        raise SonoformError(f"{format!r} is not one of {', '.join(suffixes)}")
    return format


def to_html(result: Result) -> str:
    """The timeline of `result`, over a player if its sound is available. A click plays from there."""
    stream = origin_of(result).stream()
    sound = ""
    note = "The sound is not available."
    if result.duration > LONGEST_SOUND_SECONDS:
        note = 'Too long to play here: save("result.html") makes a page that does.'
    elif stream:
        try:
            sound = _mp3(stream)
        except SonoformError as error:
            note = str(error)
    marks = ticks(max(result.duration, SHORTEST_SECONDS), MAX_TICKS)
    return _render("notebook.html", result=result, ticks=marks, sound=sound, note=note)


def _mp3(stream: Stream) -> str:
    """The sound in base 64."""
    from sonoform.audio import encoder, to_mono

    file = io.BytesIO()
    with encoder(file, SOUND_RATE, SOUND_BIT_RATE) as write:
        for block in stream(SOUND_RATE):
            write(to_mono(block)[None])
    return base64.b64encode(file.getvalue()).decode()


class Results(list[R]):
    """A list of results. In a notebook it shows their timelines."""

    def to_dataframe(self) -> DataFrame:
        """A row for each section or event, with its recording's `path`."""
        rows = [{"path": result.path, **asdict(span)} for result in self for span in spans_of(result)]
        columns = dict.fromkeys(["path", *(name for result in self for name in span_columns(result))])
        return data_frame(rows, list(columns))

    def save(self, folder: str | PathLike[str], formats: str | Sequence[str] = ()) -> Path:
        """Save the results as `sonoform export` does, so that no file of the user's is replaced.

        Args:
            folder: Like `--out`.
            formats: Like `--format`, such as ["html", "rekordbox"]. The JSON is always written.

        Returns:
            The folder. A file that cannot be written gives a warning.

        Raises:
            SonoformError: If there is no such format, or no result that it is for.
        """
        known = ["json", *FORMATS, *LIBRARY_FORMATS]
        names = formats.split(",") if isinstance(formats, str) else formats
        for name in names:
            if name not in known:
                raise SonoformError(f"{name!r} is not one of {', '.join(known)}")
        if not self:
            raise SonoformError("there are no results to save")

        messages: list[str] = []
        workers = Workers(messages.append, messages.append)
        store = ResultStore(
            Path(folder), workers, messages.append, [name for name in names if name != "json"]
        )
        with TemporaryDirectory() as staging:
            for result in {id(result): result for result in self}.values():  # a file may be listed twice
                _stage(result, Path(staging))
            store.export([staging])
        for message in messages:
            warnings.warn(message, stacklevel=2)
        return Path(folder)

    def _repr_html_(self) -> str:
        return _render("notebook_list.html", results=self[:MAX_SHOWN], more=len(self) - MAX_SHOWN)


def _stage(result: Result, staging: Path) -> None:
    """Write the JSON of `result` under the name that it would have among the outputs."""
    origin = origin_of(result)
    name = origin.name or Path(Path(result.path or "").name or "result")
    name = Path(*(part.lstrip(".") or "result" for part in name.parts))  # an export skips hidden files
    stems = chain([name.with_suffix(""), name], (f"{name}-{number}" for number in count(2)))
    files = (staging / f"{stem}.json" for stem in stems)
    file = next(file for file in files if not file.exists())
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(encoded(json_text(origin.portable_document(), indent=2)))


def _render(template: str, **values: object) -> str:
    from sonoform.exports.templating import templates

    return templates.get_template(template).render(**values)
