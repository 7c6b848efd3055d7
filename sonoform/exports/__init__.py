"""The formats that are made from a result. To add one, write its writer and give it a row in `FORMATS`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sonoform.exports.export import Export


class Format(NamedTuple):
    """One way to save a result.

    Attributes:
        suffix: What follows the input's stem, in the name of the file or of a folder of files.
        help: Its line in `--help`.
        writer: "module:function" in this package, which takes an `Export`. It is named and not imported,
            so that `--help` waits for no library.
        is_text: Whether it can be printed.
        tasks: The commands that offer it.
    """

    suffix: str
    help: str
    writer: str
    is_text: bool = True
    tasks: tuple[str, ...] = ("sections", "caption")

    def write(self, export: Export) -> None:
        """Import the writer, and have it write `export`."""
        module, function = self.writer.split(":")
        getattr(import_module(f"{__name__}.{module}"), function)(export)


FORMATS = {
    "lab": Format(".lab", "start, end and label, for mir_eval and Sonic Visualiser", "text:write_lab"),
    "jams": Format(".jams", "JSON Annotated Music Specification", "text:write_jams"),
    "csv": Format(".csv", "a table for spreadsheets", "text:write_csv"),
    "audacity": Format(".labels.txt", "an Audacity label track", "text:write_lab"),
    "cue": Format(".cue", "a CUE sheet, for players and DJ software", "text:write_cue"),
    "vtt": Format(".vtt", "WebVTT subtitles or chapters", "text:write_vtt"),
    "reaper": Format(".reaper.csv", "Reaper regions", "text:write_reaper"),
    "png": Format(".png", "a picture of the timeline", "plots:write_png", is_text=False),
    "html": Format(
        ".html",
        "one page with the waveform and the sound; click to play or loop",
        "page:write_page",
        is_text=False,
    ),
    "split": Format(
        ".parts", "a folder with a FLAC file for each section or event", "cuts:write_parts", is_text=False
    ),
    "preview": Format(
        ".preview.mp3",
        "30 s from the best chorus, with fades",
        "cuts:write_preview",
        is_text=False,
        tasks=("sections",),
    ),
}
