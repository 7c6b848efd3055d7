"""Every song data set by name, a user's own folder among them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sonoform.annotations import find_annotated, read_annotation
from sonoform.datamodules.songs.corpus import Song, as_section, mono_blocks
from sonoform.datamodules.songs.features import load_features
from sonoform.datamodules.songs.midi import SOUND_FONT
from sonoform.datamodules.songs.sources.billboard import read_billboard
from sonoform.datamodules.songs.sources.demo import read_demo
from sonoform.datamodules.songs.sources.rwc import read_rwc
from sonoform.errors import SonoformError
from sonoform.files import file_digest
from sonoform.sections.labels import plain

SOURCES = ("demo", "rwc", "rwc-midi", "billboard", "folder")


def folder_labels(root: Path) -> list[str]:
    """The labels that a folder's annotations use, each in its commonest spelling."""
    spellings = Counter(
        span.label for _, path in find_annotated(root) for span in read_annotation(path, math.inf)
    )
    names: dict[str, str] = {}
    for label, _ in spellings.most_common():
        names.setdefault(plain(label), label)
    return sorted(names.values())


def read_folder(root: Path, labels: Sequence[str]) -> list[Song]:
    """Audio files with annotations of the same name. A song's subfolder counts as its artist."""
    songs = []
    for audio, annotation in find_annotated(root):
        name, content = audio.relative_to(root).with_suffix(""), file_digest(audio)
        song = Song(
            name.as_posix(), "folder", name.parent.name, content, content, partial(mono_blocks, audio), ()
        )
        spans = read_annotation(annotation, float(load_features(song)["duration"]))
        songs.append(replace(song, sections=tuple(as_section(span, labels) for span in spans)))
    return songs


def read_songs(
    source: str, root: Path | None, labels: Sequence[str], font: Path = SOUND_FONT, demo_songs: int = 50
) -> list[Song]:
    """The songs of one data set, with their sections in `labels`."""
    if root and not root.is_dir():
        raise SonoformError(f"{root}: no such folder")
    match source:
        case "demo":
            return read_demo(demo_songs, labels)
        case "rwc" | "rwc-midi":
            return read_rwc(root, labels, font if source == "rwc-midi" else None)
        case "billboard":
            return read_billboard(root, labels)
        case "folder" if root:
            return read_folder(root, labels)
        case "folder":
            raise SonoformError("the source `folder` needs a root: the folder with audio and annotations")
    raise SonoformError(f"no data source {source!r}; choose from {', '.join(SOURCES)}")
