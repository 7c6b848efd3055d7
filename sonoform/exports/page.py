"""One HTML page that holds everything: the result, the waveform and the sound."""

import base64
import io
from collections.abc import Callable
from pathlib import Path

import jinja2
import numpy as np

from sonoform.audio import encoder, to_mono
from sonoform.batch.cache import Result, spans_of
from sonoform.exports.cuts import Blocks
from sonoform.exports.timeline import INK, assign_lanes, clock, detail_rows, label_colours, printable, ticks

WAVEFORM_POINTS = 900
HIGH_QUALITY_SECONDS = 20 * 60  # a longer recording is embedded in mono, at 14 MB an hour

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("sonoform.exports", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters.update(clock=clock, printable=printable)


def _outline(levels: np.ndarray) -> str:
    """An SVG path, one unit wide for each level and from -100 to 100 high."""
    heights = np.maximum(100 * levels / (levels.max() or 1), 0.5)
    upper, lower = ([f"{x + 0.5},{sign * y:.1f}" for x, y in enumerate(heights)] for sign in (-1, 1))
    return f"M{' '.join(upper + lower[::-1])}Z"


def render_page(result: Result, blocks_at: Callable[[int], Blocks]) -> str:
    """`blocks_at(rate)` streams the recording, which is embedded at a constant bit rate for exact seeks."""
    is_short = result.duration <= HIGH_QUALITY_SECONDS
    rate, bit_rate = (44_100, 128_000) if is_short else (22_050, 32_000)
    duration = max(result.duration, 0.001)
    sound, energy, position = io.BytesIO(), np.zeros(WAVEFORM_POINTS), 0
    with encoder(sound, rate, bit_rate) as write:
        for block in blocks_at(rate):
            mono = to_mono(block)
            write(block if is_short else mono[None])
            points = (position + np.arange(len(mono))) * WAVEFORM_POINTS // round(duration * rate)
            energy += np.bincount(points.clip(max=WAVEFORM_POINTS - 1), mono**2, WAVEFORM_POINTS)
            position += len(mono)
    spans = spans_of(result)
    return _templates.get_template("page.html").render(
        title=Path(result.path or "").name,
        caption=getattr(result, "caption", None),
        duration=duration,
        spans=spans,
        details=detail_rows(spans),
        lanes=assign_lanes(spans),
        colours=label_colours(span.label for span in spans),
        ink=INK,
        ticks=ticks(duration, 10),
        points=WAVEFORM_POINTS,
        outline=_outline(np.sqrt(energy)),
        sound=base64.b64encode(sound.getbuffer()).decode(),
    )
