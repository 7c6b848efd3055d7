"""A folder of recordings with timed labels, each with the source recording that decides its split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sonoform.annotations.pairing import find_timed_labels
from sonoform.audio_metadata import identify
from sonoform.captions.text.vocabulary import name_key
from sonoform.datamodules.sounds.source_recordings import TABLE_NAMES, Listing, find_recordings, read_listings
from sonoform.errors import SonoformError, some_of
from sonoform.files import digest
from sonoform.results import Span

OVERHANG = 1.0  # seconds by which an event may outlast its audio


@dataclass(frozen=True)
class LabelledRecording:
    """An audio file and all of its labelled events.

    Attributes:
        path: The file.
        name: Its path from the root, or if it lies elsewhere its whole path.
        table: The file that its events come from.
        events: In order of onset. There may be none.
        recording: The same for all files that are copies, or by `clips.csv` cuts, of one source.
        sound: A hash of its coded sound, which a new name or new tags do not change.
    """

    path: Path
    name: str
    table: Path
    events: tuple[Span, ...]
    recording: str
    sound: str

    @property
    def digests(self) -> set[str]:
        """Hashes of the sound and of its source recording, which a model file lists to detect leaks."""
        return {digest(self.sound), digest(self.recording)}

    def events_within(self, duration: float) -> list[Span]:
        """Return the events, cut off at the audio's `duration` in seconds.

        Raises:
            SonoformError: If one lies too far beyond it to be about this audio.
        """
        for event in self.events:
            if event.start >= duration or event.end > duration + OVERHANG:
                raise SonoformError(
                    f"{self.table}: {event.label!r} lasts from {event.start:g} to {event.end:g} s, but "
                    f"{self.name} ends at {duration:.2f} s; are these seconds, and is this its table?"
                )
        return [replace(event, end=min(event.end, duration)) for event in self.events]


def read_labelled(root: Path, tables: Sequence[Path] = ()) -> tuple[list[LabelledRecording], list[str]]:
    """Read the labelled recordings under `root`, whose `clips.csv` says which files share a source.

    Args:
        root: The folder.
        tables: As for `find_timed_labels`.

    Returns:
        The labelled files in order of path, and a warning for each thing that was left out or respelled.
    """
    audio, events, sources, warnings = find_timed_labels(root, tables, ignored=TABLE_NAMES)
    if not any(events.values()):
        reason = warnings[0] if warnings else "give a DCASE table, or labels named after each file"
        raise SonoformError(f"{root}: no audio with timed labels; {reason}")
    # A file with no table may still have events, so it cannot count as silence.
    if unlabelled := [path.name for path in audio if path not in events]:
        warnings.append(
            f"{len(unlabelled)} audio files have no labels, and are left out ({some_of(unlabelled)})"
        )
    warnings += unify_spellings(events)

    paths = sorted(events)
    sounds = {path: identify(path).sound_digest for path in paths}
    same_sound = [Listing(path, [sound], "") for path, sound in sounds.items()]
    under_root = [path for path in audio if path.is_relative_to(root)]
    recordings = find_recordings(audio, read_listings(root, under_root) + same_sound)
    names = {x: (x.relative_to(root) if x.is_relative_to(root) else x).as_posix() for x in paths}
    labelled = [
        LabelledRecording(x, names[x], sources[x], tuple(events[x]), recordings[x], sounds[x]) for x in paths
    ]
    return labelled, warnings


def labels_of(recordings: Iterable[LabelledRecording]) -> list[str]:
    """Return each label that `recordings` have, in alphabetical order."""
    return sorted({event.label for recording in recordings for event in recording.events})


def unify_spellings(events: dict[Any, list[Span]]) -> list[str]:
    """Give "Dog" and "dog" one spelling, in place, and return a warning for each label that changed."""
    spellings: dict[str, str] = {}
    labels = sorted({event.label for listed in events.values() for event in listed})
    usual = {label: spellings.setdefault(name_key(label), label) for label in labels}
    for path, listed in events.items():
        events[path] = [replace(event, label=usual[event.label]) for event in listed]
    return [f"the label {label!r} is read as {usual[label]!r}" for label in labels if usual[label] != label]
