"""One HTML page that plays a recording and edits its result. templates/page.html lists its scripts."""

import base64
import io
import json
import math
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from sonoform.audio import encoder, stream_audio, to_mono
from sonoform.audio_metadata import audio_key
from sonoform.captions.text.realizer import realize_caption
from sonoform.captions.text.reference_templates import describe, say
from sonoform.captions.text.vocabulary import Vocabulary
from sonoform.errors import printable
from sonoform.exports.context import Export, Stream
from sonoform.exports.templating import script_vocabulary, shipped_vocabulary, templates
from sonoform.exports.timeline import (
    SHORTEST_SECONDS,
    label_colours,
    label_names,
    palette,
    usual_colour,
)
from sonoform.files import as_file, is_file
from sonoform.results import BAR_LINE_SLACK, LANGUAGES, Caption, Result
from sonoform.results.rhythm import LONGEST_BEAT_SECONDS, ROUNDING_BPM, SIMPLE_RATIOS, Metre
from sonoform.results.serialization import Json, revision_of, task_of, to_json

INTERFACE_TEXTS = Path(__file__).parent / "templates" / "page-texts.yaml"
USUAL_METRES = ("2/4", "3/4", "4/4", "5/4", "6/4", "7/4", "6/8", "7/8", "9/8", "12/8")
SPARE_COLOURS = 40  # for labels that the user brings in


HIGH_QUALITY_SECONDS = 20 * 60  # a longer recording is embedded in mono, at 14 MB an hour
HIGH_QUALITY = (44_100, 128_000)  # Hz, and bits a second
LOW_QUALITY = (22_050, 32_000)
POINTS_A_SECOND = 200
MAX_POINTS = 200_000
LEVEL_EXPONENT = 0.7  # lifts quiet sounds, which one loud bang would otherwise flatten
FULL_HEIGHT = 255

_EMBEDDED_MP3 = re.compile(rb'<audio [^>]*src="data:audio/mpeg;base64,([A-Za-z0-9+/=]+)"')


class EmbeddedAudio(NamedTuple):
    """A recording, ready to embed.

    Attributes:
        mp3: At a constant bit rate, so that seeks are exact.
        peaks: The highest level in each step, as one byte.
        means: The root mean square in each step, on the same scale.
        step: The length of a step in seconds.
    """

    mp3: bytes
    peaks: bytes
    means: bytes
    step: float


def write_page(export: Export) -> None:
    """Write `export` as a page that needs no other file. Without its audio, the page has no sound."""
    result = export.result
    duration = max(result.duration, SHORTEST_SECONDS)
    sound = encode_sound(export.stream, duration) if export.stream else None
    json_name = export.json_name or f"{Path(export.audio_name).stem or 'result'}.json"
    page = templates.get_template("page.html").render(
        export=export,
        is_song=not isinstance(result, Caption),
        title=export.audio_name or json_name,
        metres=_metres(result),
        texts=_interface_texts(export.lang),
        data=_script_data(export, duration, json_name, sound),
        mp3=_base64(sound.mp3) if sound else None,
    )
    export.write_text(page)


def _script_data(export: Export, duration: float, json_name: str, sound: EmbeddedAudio | None) -> Json:
    """What the page's scripts know as `page`."""
    result = export.result
    document = _shareable_document(export)
    colours = label_colours(span.label for span in export.spans)
    data = {
        "document": document,
        "fileName": printable(json_name),
        "depth": export.depth,
        "duration": duration,
        "lang": export.lang,
        "texts": _interface_texts(export.lang),
        "labels": _known_labels(export, document),
        "vocabulary": script_vocabulary({task_of(result): colours}, document.get("words")),
        "colours": list(colours.items()),
        "palette": palette(len(colours) + SPARE_COLOURS),
        "barLineSlack": BAR_LINE_SLACK,
        "metre": None if isinstance(result, Caption) else result.metre,
        "grid": {
            "longestBeat": LONGEST_BEAT_SECONDS,
            "simpleRatios": SIMPLE_RATIOS,
            "roundingBpm": ROUNDING_BPM,
            "beatsPerBar": {metre: Metre.parse(metre).beats_per_bar for metre in _metres(result)},
        },
    }
    if isinstance(result, Caption):
        data["caption"] = result.caption
        data["isOwnCaption"] = not _is_generated(result, Vocabulary.from_wording(document.get("words")))
    if sound:
        data["levels"] = {"peaks": _base64(sound.peaks), "means": _base64(sound.means), "step": sound.step}
    return data


def _metres(result: Result) -> list[str]:
    """The metres that the page offers for `result`."""
    if isinstance(result, Caption):
        return []
    return list(dict.fromkeys([*USUAL_METRES, result.metre or "4/4"]))


def _shareable_document(export: Export) -> Json:
    """The JSON that Save starts from. It has none of the audio's folders, which can name a person."""
    document = export.document or to_json(export.result)
    audio = export.result.path or ""
    resolved = os.path.realpath(audio) if is_file(audio) else audio
    made_from = {"audio": audio_key(resolved), "revision": revision_of(document)}
    document = document | {"path": export.audio_name or None, "made_from": made_from}
    # Python reads NaN in a key of the user's, but a browser would refuse the whole document for it.
    return json.loads(json.dumps(document), parse_constant=lambda _: None)


def _known_labels(export: Export, document: Json) -> list[tuple[str, str, str, str]]:
    """The labels that Rename offers, the result's own first: (label, other name, usual colour, clause)."""
    task = task_of(export.result)
    words = document.get("words")
    vocabulary = Vocabulary.from_wording(words)
    labels = [*(span.label for span in export.spans), *vocabulary.labels, *shipped_vocabulary(task).labels]
    known = []
    for label, name in label_names(labels, task, export.lang, words).items():
        clause = ""
        if task == "caption":
            clause = vocabulary[label].ja_name if export.lang == "ja" else vocabulary[label].en
        known.append((label, "" if name == label else name, usual_colour(label), clause))
    return known


def _is_generated(result: Caption, vocabulary: Vocabulary) -> bool:
    """Whether a captioner would write this sentence for the events. Any other is the user's, and is kept."""
    events = result.events
    for lang in LANGUAGES:
        sentences = (
            realize_caption(events, result.duration, vocabulary, lang),
            describe(events, lang),
            say([event.label for event in events], lang),
        )
        if result.caption in sentences:
            return True
    return False


@cache
def _interface_texts(lang: str) -> dict[str, str]:
    table = yaml.safe_load(INTERFACE_TEXTS.read_bytes())
    return {key: texts[lang] for key, texts in table.items()}


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def encode_sound(stream: Stream, duration: float) -> EmbeddedAudio:
    """Read a recording once, for both its MP3 and its levels.

    Args:
        stream: `stream(rate)` yields float32 (channels, samples) blocks at `rate` Hz.
        duration: Its length in seconds, above 0.
    """
    is_short = duration <= HIGH_QUALITY_SECONDS
    rate, bit_rate = HIGH_QUALITY if is_short else LOW_QUALITY
    hop = max(rate // POINTS_A_SECOND, math.ceil(duration * rate / MAX_POINTS))
    count = math.ceil(duration * rate / hop)
    peaks = np.zeros(count, np.float32)
    energies = np.zeros(count, np.float32)
    mp3 = io.BytesIO()
    position = 0
    with encoder(mp3, rate, bit_rate) as write:
        for block in stream(rate):
            mono = to_mono(block)
            write(block if is_short else mono[None])
            points = (np.arange(position, position + len(mono)) // hop).clip(max=count - 1)
            np.maximum.at(peaks, points, np.abs(mono))
            np.add.at(energies, points, mono**2)
            position += len(mono)
    loudest = float(peaks.max()) or 1.0
    means = np.sqrt(energies / hop)
    return EmbeddedAudio(mp3.getvalue(), _heights(peaks / loudest), _heights(means / loudest), hop / rate)


def embedded_stream(page: Path) -> Stream | None:
    """The sound that the HTML file `page` holds, as `Export.stream` gives a recording's, or None."""
    embedded = _EMBEDDED_MP3.search(page.read_bytes())
    if not embedded:
        return None

    def stream(rate: int) -> Iterator[np.ndarray]:
        with as_file(base64.b64decode(embedded[1])) as file:
            yield from stream_audio(file, rate, [])

    return stream


def _heights(levels: np.ndarray) -> bytes:
    return (FULL_HEIGHT * levels.clip(max=1) ** LEVEL_EXPONENT).round().astype(np.uint8).tobytes()
