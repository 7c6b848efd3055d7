"""Writing one result in one format. Each imports only what it needs."""

import json
import threading
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from sonoform.batch.cache import Result, content_digest, spans_of, to_json
from sonoform.batch.folder import ResultFolder
from sonoform.exports import FORMATS
from sonoform.exports.text import RENDERERS, cue_sheet, encoded
from sonoform.exports.timeline import printable
from sonoform.results import SongForm

_drawing = threading.Lock()  # Matplotlib is not thread-safe


def json_text(result: Result, indent: int | None = None) -> str:
    """The result of a file, with a digest by which `search` knows its audio."""
    source = {"audio_digest": content_digest(Path(result.path or ""))}
    return json.dumps(to_json(result) | source, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


def _write_png(result: Result, path: Path) -> None:
    with _drawing, warnings.catch_warnings():
        from sonoform.exports.plots import draw_timeline

        warnings.filterwarnings("ignore", "Glyph .* missing")  # the box that is drawn instead says as much
        title = printable(Path(result.path or "").name)
        draw_timeline({"": spans_of(result)}, result.duration, title).savefig(path)


def save_result(
    result: Result, format: str, folder: ResultFolder, stem: str, blocks: Callable[[Path, int], Iterable[Any]]
) -> None:
    """Save under `stem`. `blocks(path, rate)` streams the audio, for the formats that hold sound."""
    audio, name = Path(result.path or ""), stem + FORMATS[format][0]

    def write(drafts: list[Path]) -> None:
        if format == "png":
            _write_png(result, drafts[0])
        elif format == "preview" and isinstance(result, SongForm):
            from sonoform.exports.cuts import PREVIEW_RATE, write_preview

            write_preview(blocks(audio, PREVIEW_RATE), result, drafts[0])
        elif format == "html":
            from sonoform.exports.page import render_page

            drafts[0].write_bytes(encoded(render_page(result, partial(blocks, audio))))
        else:
            renderers = RENDERERS | {"json": partial(json_text, indent=2)}
            renderers["cue"] = partial(cue_sheet, folder=drafts[0].parent)
            drafts[0].write_bytes(encoded(renderers[format](result)))

    if format != "split":
        return folder.save(audio, stem, format, [name], write)
    from sonoform.audio import source_rate
    from sonoform.exports.cuts import part_names, write_parts

    rate, spans = source_rate(audio), spans_of(result)
    names = [f"{name}/{part}" for part in part_names(spans)]
    folder.save(audio, stem, format, names, partial(write_parts, blocks(audio, rate), rate, spans))
