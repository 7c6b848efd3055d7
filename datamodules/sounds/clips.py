"""Libraries of labelled sound clips: where they come from, and how they are split by source recording."""

import csv
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from sonoform.audio import read_mono
from sonoform.batch.finding import AUDIO_SUFFIXES, files_under
from sonoform.captions import RATE
from sonoform.captions.sentences import words_of
from sonoform.datamodules.cache import cached_file
from sonoform.datamodules.downloads import download
from sonoform.datamodules.sounds.effects import audible
from sonoform.errors import SonoformError
from sonoform.files import cache_dir, digest, file_digest

FOLDS = 5
KEPT_DEPTH, KEPT_LENGTH = 60, 10 * RATE  # dB under a clip's loudest moment, and samples
FSD_URL = "https://zenodo.org/records/2552860/files"
FSD_ARCHIVES = {
    "FSDKaggle2018.audio_train.zip": "md5:a8b47ff4b52022c178f88fa5c6f080d0",
    "FSDKaggle2018.audio_test.zip": "md5:f85c8665c3fc39311ea1b748e194a81d",
    "FSDKaggle2018.meta.zip": "md5:f16828ac8be0e5285b9175a12f90d784",
}


@dataclass(frozen=True)
class Clip:
    """One example of a class. Clips with the same `recording` are cuts of one source."""

    path: Path
    label: str
    recording: str


def split_clips(clips: Sequence[Clip], fold: int, test: set[str] | None = None) -> dict[str, list[Clip]]:
    """Deal each class's recordings out: 70% train, 10% validate and 20% test, unless `test` names those.

    No recording is in two splits, and no class loses its last training recording.
    """
    recordings, labels = defaultdict(set), defaultdict(set)
    for clip in clips:
        recordings[clip.label].add(clip.recording)
        labels[clip.recording].add(clip.label)
    home = dict.fromkeys(test or (), "test")
    spare = Counter({label: len(names - home.keys()) - 1 for label, names in recordings.items()})
    dealt = dict.fromkeys(
        name for label in sorted(recordings) for name in sorted(recordings[label] - home.keys(), key=digest)
    )

    def give(name: str, split: str) -> None:
        if name not in home and all(spare[label] > 0 for label in labels[name]):
            home[name] = split
            spare.subtract(labels[name])

    tested = list(dealt)[fold::FOLDS] if test is None else []
    for split, share in (("test", tested), ("validation", list(dealt)[fold + 1 :: 2 * FOLDS])):
        for name in share:
            give(name, split)
        for name in dealt:  # a tiny library may have had nothing to spare in this share
            if split in home.values():
                break
            give(name, split)
    return {
        split: [clip for clip in clips if home.get(clip.recording, "train") == split]
        for split in ("train", "validation", "test")
    }


def _read_table(path: Path, columns: Sequence[set[str]]) -> list[list[str]]:
    """Each row's cell in each column. A column may go by several names, and a title may come first."""
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    for start, separator in product(range(min(len(lines), 10)), ",;\t"):
        rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        header = ["_".join(words_of(cell)) for cell in next(rows)]
        places = [next((i for i, cell in enumerate(header) if cell in names), -1) for names in columns]
        if -1 not in places:
            filled = (row + [""] * len(header) for row in rows if "".join(row).strip())
            return [[row[place].strip() for place in places] for row in filled]
    wanted = "; ".join(" or ".join(sorted(names)) for names in columns)
    raise SonoformError(f"{path}: not a UTF-8 table with these columns: {wanted}")


def read_folder(root: Path) -> list[Clip]:
    """The audio in one subfolder for each class. An optional `clips.csv` says which share a recording."""
    if not root.is_dir():
        raise SonoformError(f"{root}: no such folder")
    files = [
        path for path in files_under(root) if path.suffix.lower() in AUDIO_SUFFIXES and path.parent != root
    ]
    names = {path: path.relative_to(root).as_posix() for path in files}
    recordings = {}
    if (table := root / "clips.csv").is_file():
        uses = Counter(path.name for path in files)
        by_name = {path.name: path for path in files if uses[path.name] == 1}
        by_name |= {name: path for path, name in names.items()}
        for name, recording in _read_table(table, [{"fname", "file"}, {"freesound_id", "recording"}]):
            if (path := by_name.get(name.replace("\\", "/"))) is None:
                raise SonoformError(f"{table}: it lists {name!r}, which is not one audio file under {root}")
            recordings[path] = recording
    # Without an id a file is its own recording, named by content, so that its copies stay with it.
    return [Clip(x, names[x].split("/")[0], recordings.get(x) or file_digest(x)) for x in files]


def fsd_folder() -> Path:
    return cache_dir() / "fsdkaggle2018"


def has_fsd() -> bool:
    return all((fsd_folder() / name.removesuffix(".zip")).is_dir() for name in FSD_ARCHIVES)


def download_fsd() -> None:
    for name, checksum in FSD_ARCHIVES.items():
        download(f"{FSD_URL}/{name}", checksum, fsd_folder())
    print(f"FSDKaggle2018 is in {fsd_folder()}")


def read_fsd(root: Path, verified_only: bool) -> tuple[list[Clip], set[str]]:
    """FSDKaggle2018's training and scored test clips, present or not, and the test clips' recordings."""
    meta = root / "FSDKaggle2018.meta"
    if not meta.is_dir():
        raise SonoformError(f"{root}: FSDKaggle2018.meta is not there; `sonoform download fsd` gets the data")
    columns = [{"fname"}, {"label"}, {"freesound_id"}]
    rows = _read_table(meta / "train_post_competition.csv", [*columns, {"manually_verified"}])
    train = [
        Clip(root / "FSDKaggle2018.audio_train" / name, label, recording)
        for name, label, recording, verified in rows
        if verified == "1" or not verified_only
    ]
    rows = _read_table(meta / "test_post_competition_scoring_clips.csv", columns)
    test = [
        Clip(root / "FSDKaggle2018.audio_test" / name, label, recording) for name, label, recording in rows
    ]
    return train + test, {clip.recording for clip in test}


def load_clip(path: Path, content: str) -> np.ndarray:
    """Up to 10 s from where a clip starts to sound, peaking at 1. It is decoded once, then cached."""

    def write(draft: Path) -> None:
        samples = read_mono(path, RATE)
        if not samples.any():
            raise SonoformError(f"{path}: this clip is silent; remove it")
        samples = samples / np.abs(samples).max()
        np.save(draft, samples[audible(samples, KEPT_DEPTH)][:KEPT_LENGTH].astype(np.float16))

    return np.load(cached_file(f"clips/{digest(content, RATE, KEPT_DEPTH, KEPT_LENGTH)}.npy", write))
