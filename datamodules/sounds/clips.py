"""Libraries of labelled sound clips: where they come from, and how they are split by source recording."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sonoform.audio import read_mono, reader_digest
from sonoform.captions import RATE
from sonoform.datamodules.cache import cached_file
from sonoform.datamodules.sounds.effects import audible
from sonoform.datamodules.sounds.source_recordings import find_recordings, read_listings, read_named_columns
from sonoform.downloads import download
from sonoform.errors import SonoformError
from sonoform.files import AUDIO_SUFFIXES, cache_dir, digest, files_under, load_array

FOLDS = 5
SPLITS = ("train", "validation", "test")
KEPT_DEPTH = 60  # dB under a clip's loudest moment
KEPT_LENGTH = 10 * RATE  # samples
FSD_URL = "https://zenodo.org/records/2552860/files"
FSD_ARCHIVES = {
    "FSDKaggle2018.audio_train.zip": "md5:a8b47ff4b52022c178f88fa5c6f080d0",
    "FSDKaggle2018.audio_test.zip": "md5:f85c8665c3fc39311ea1b748e194a81d",
    "FSDKaggle2018.meta.zip": "md5:f16828ac8be0e5285b9175a12f90d784",
}


@dataclass(frozen=True)
class Clip:
    """One example of a class.

    Attributes:
        path: Its audio file.
        label: Its class.
        recording: The same for all clips that are cuts or copies of one source.
        origin: The collection that it comes from, or "" if that is not known.
    """

    path: Path
    label: str
    recording: str
    origin: str = ""


def check_fold(fold: int) -> None:
    """Raise `SonoformError` unless `fold` is one of the `FOLDS` that `split_clips` makes."""
    if not 0 <= fold < FOLDS:
        raise SonoformError(f"the captioner's folds are 0 to {FOLDS - 1}, not {fold}")


def split_clips(clips: Sequence[Clip], fold: int, test: set[str] | None = None) -> dict[str, list[Clip]]:
    """Split each class's source recordings: 70% for training, 10% for validation and 20% for testing.

    No recording is in two splits, and no class loses its last training recording.

    Args:
        clips: The whole library.
        fold: Which fifth is tested, from 0 to `FOLDS` - 1.
        test: The recordings to test instead, where a data set names its own.

    Returns:
        The clips of "train", "validation" and "test", each in the order given.
    """
    recordings_of = defaultdict(set)
    labels_of = defaultdict(set)
    for clip in clips:
        recordings_of[clip.label].add(clip.recording)
        labels_of[clip.recording].add(clip.label)
    split_of = dict.fromkeys(test or (), "test")

    spare = Counter[str]()  # how many more recordings of each class may be held out
    by_class = []
    for label in sorted(recordings_of):
        free = recordings_of[label] - split_of.keys()
        spare[label] = len(free) - 1
        by_class += sorted(free, key=digest)
    ordered = list(dict.fromkeys(by_class))

    def assign(recording: str, split: str) -> None:
        if recording not in split_of and all(spare[label] > 0 for label in labels_of[recording]):
            split_of[recording] = split
            spare.subtract(labels_of[recording])

    shares = {
        "test": ordered[fold::FOLDS] if test is None else [],
        "validation": ordered[fold + 1 :: 2 * FOLDS],
    }
    for split, share in shares.items():
        for recording in share:
            assign(recording, split)
        for recording in ordered:  # a tiny library may have had nothing to spare in this share
            if split in split_of.values():
                break
            assign(recording, split)

    splits: dict[str, list[Clip]] = {split: [] for split in SPLITS}
    for clip in clips:
        splits[split_of.get(clip.recording, "train")].append(clip)
    return splits


def read_folder(root: Path) -> list[Clip]:
    """List a library of clips.

    Args:
        root: A folder with one subfolder of audio for each class. An optional `clips.csv` in it says which
            files share a recording, and where they come from.

    Returns:
        The clips, in order of path.

    Raises:
        SonoformError: If the folder is not there, or its table cannot be read in exactly one way.
    """
    if not root.is_dir():
        raise SonoformError(f"{root}: no such folder")
    audio = [path for path in files_under(root) if path.suffix.lower() in AUDIO_SUFFIXES]
    clips = unlabelled_clips(root, [path for path in audio if path.parent != root])
    return [replace(clip, label=clip.path.relative_to(root).parts[0]) for clip in clips]


def unlabelled_clips(root: Path, files: Sequence[Path]) -> list[Clip]:
    """Return `files` as clips with no label, and with the recordings and origins in `root`'s `clips.csv`."""
    listings = read_listings(root, files)
    recordings = find_recordings(files, listings)
    origins = {listing.path: listing.origin for listing in listings}
    return [Clip(path, "", recordings[path], origins.get(path, "")) for path in files]


def fsd_folder() -> Path:
    """Where `download_fsd` puts FSDKaggle2018."""
    return cache_dir() / "fsdkaggle2018"


def has_fsd() -> bool:
    """Whether all of FSDKaggle2018 has been downloaded."""
    return all((fsd_folder() / name.removesuffix(".zip")).is_dir() for name in FSD_ARCHIVES)


def download_fsd() -> None:
    """Fetch and unpack FSDKaggle2018 in `fsd_folder`."""
    for name, checksum in FSD_ARCHIVES.items():
        download(f"{FSD_URL}/{name}", checksum, fsd_folder())
    print(f"FSDKaggle2018 is in {fsd_folder()}")


def read_fsd(root: Path, verified_only: bool) -> tuple[list[Clip], set[str]]:
    """List FSDKaggle2018.

    Args:
        root: The folder in which its archives were unpacked.
        verified_only: Whether to leave out the training clips whose labels nobody has checked.

    Returns:
        Its training and scored test clips, whether or not their audio is there, and the test recordings.

    Raises:
        SonoformError: If its tables are missing or malformed.
    """
    meta = root / "FSDKaggle2018.meta"
    if not meta.is_dir():
        raise SonoformError(f"{root}: FSDKaggle2018.meta is not there; `sonoform download fsd` gets the data")
    columns = [["fname"], ["label"], ["freesound_id"]]

    def clip(folder: str, row: dict[str, str]) -> Clip:
        return Clip(root / folder / row["fname"], row["label"], row["freesound_id"], "FSDKaggle2018")

    train_rows = read_named_columns(meta / "train_post_competition.csv", [*columns, ["manually_verified"]])
    test_rows = read_named_columns(meta / "test_post_competition_scoring_clips.csv", columns)
    train = [
        clip("FSDKaggle2018.audio_train", row)
        for row in train_rows.values()
        if row["manually_verified"] == "1" or not verified_only
    ]
    test = [clip("FSDKaggle2018.audio_test", row) for row in test_rows.values()]
    return train + test, {clip.recording for clip in test}


def load_clip(path: Path, content: str) -> np.ndarray:
    """Load up to 10 s of a clip, without its leading silence. It is decoded once, then cached.

    Args:
        path: The audio file.
        content: Its `file_digest`.

    Returns:
        Float16 samples of shape (n,) at `RATE`, peaking at 1.

    Raises:
        SonoformError: If the clip cannot be read, or is silent.
    """

    def write(draft: Path) -> None:
        samples = read_mono(path, RATE)
        if not samples.any():
            raise SonoformError(f"{path}: this clip is silent; remove it")
        samples = samples / np.abs(samples).max()
        np.save(draft, samples[audible(samples, KEPT_DEPTH)][:KEPT_LENGTH].astype(np.float16))

    key = digest(content, reader_digest(), RATE, KEPT_DEPTH, KEPT_LENGTH)
    return load_array(cached_file(f"clips/{key}.npy", write))


def decoded_file(path: Path, content: str, dtype: type[np.floating] = np.float32) -> Path:
    """Decode a whole recording once, so that excerpts can then be read from the cache.

    Args:
        path: The audio file.
        content: A digest of its sound.
        dtype: The type in which the samples are stored.

    Returns:
        A .npy file of mono samples at `RATE`.
    """
    key = digest(content, reader_digest(), RATE, np.dtype(dtype).name)
    return cached_file(
        f"recordings/{key}.npy", lambda draft: np.save(draft, read_mono(path, RATE).astype(dtype))
    )
