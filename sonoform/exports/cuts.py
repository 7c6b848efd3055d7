"""Pieces of a recording as audio files."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import numpy as np

from sonoform.audio import encoder
from sonoform.results import Section, SongForm, Span

PREVIEW_SECONDS, PREVIEW_RATE = 30.0, 44_100
FADE_IN, FADE_OUT = 0.5, 2.0

_CHORUS = re.compile(r"chorus|refrain|hook|sabi|サビ", re.IGNORECASE)

Blocks = Iterable[np.ndarray]


def part_names(spans: Sequence[Span]) -> list[str]:
    """File names that sort in time and are safe on any system, whatever the labels hold."""
    digits = max(len(str(len(spans))), 2)
    labels = (re.sub(r"[^\w-]+", "_", span.label)[:50] for span in spans)
    return [f"{number:0{digits}}-{label}.flac" for number, label in enumerate(labels, 1)]


def write_parts(blocks: Blocks, rate: int, spans: Sequence[Span], paths: Sequence[Path]) -> None:
    """Save each span to its path, in one pass over the audio. Spans may overlap."""
    position = 0
    files = [ExitStack() for _ in spans]
    writers: dict[int, Callable[[np.ndarray], None]] = {}
    with ExitStack() as all_files:
        for block in blocks:
            for i, span in enumerate(spans):
                start, end = round(span.start * rate) - position, round(span.end * rate) - position
                if start < block.shape[1] and end > max(start, 0):
                    if i not in writers:
                        file = all_files.enter_context(files[i]).enter_context(paths[i].open("wb"))
                        writers[i] = files[i].enter_context(encoder(file, rate))
                    writers[i](block[:, max(start, 0) : end])
                    if end <= block.shape[1]:
                        files[i].close()
            position += block.shape[1]


def preview_start(form: SongForm) -> float:
    """Where the surest full chorus starts; in a song with none, the music that fills most of it."""
    heard = Counter[str]()
    for section in form.sections:
        heard[section.group] += round(section.end - section.start) * (section.label != "silence")
    has_chorus = any(_CHORUS.match(section.label) for section in form.sections)

    def is_wanted(section: Section) -> bool:
        return (
            bool(_CHORUS.match(section.label)) if has_chorus else heard[section.group] == max(heard.values())
        )

    def merit(run: list[Section]) -> float:
        end = run[0].start + PREVIEW_SECONDS
        return sum(section.confidence * max(min(section.end, end) - section.start, 0) for section in run)

    best = max((list(run) for wanted, run in groupby(form.sections, is_wanted) if wanted), key=merit)
    return max(min(best[0].start - FADE_IN, form.duration - PREVIEW_SECONDS), 0.0)


def write_preview(blocks: Blocks, form: SongForm, path: Path) -> None:
    """Save the preview as MP3, from `blocks` at `PREVIEW_RATE`."""
    start, pieces = round(preview_start(form) * PREVIEW_RATE), []
    end = start + round(PREVIEW_SECONDS * PREVIEW_RATE)
    for block in blocks:
        pieces.append(block[:, max(start, 0) : end].copy())
        start, end = start - block.shape[1], end - block.shape[1]
        if end <= 0:
            break
    samples = np.concatenate(pieces, axis=1)
    times = np.arange(samples.shape[1], dtype=np.float32) / PREVIEW_RATE
    ramp = np.minimum(times / FADE_IN, times[::-1] / FADE_OUT).clip(max=1)
    with path.open("wb") as file, encoder(file, PREVIEW_RATE, 192_000) as write:
        write(samples * np.sin(ramp * np.float32(np.pi / 2)))
