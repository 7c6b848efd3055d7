"""What is known of an audio file without decoding it: its digests, its tags, and where it was last seen."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonoform.errors import SonoformError, printable
from sonoform.files import digest, file_digest, is_file, locked, state_dir, write_text
from sonoform.result_cache import cached_until_modified
from sonoform.results import Result
from sonoform.results.serialization import RecordingDigests, SavedResult

if TYPE_CHECKING:
    from sonoform.audio.tracks import Track

TEXT_TAGS = ("title", "artist", "album", "genre")
LONGEST_TAG = 500  # characters
AUDIO_KEY_DIGITS = 6  # enough to tell copies of one sound apart
MPEG1_FRAME = 1152  # samples
LOWEST_MPEG1_RATE = 32_000


@dataclass(frozen=True)
class Tags:
    """A file's tags, and how it is coded. What is not known is empty or zero.

    Attributes:
        title: On one line, like the artist, the album and the genre.
        rate: The sample rate in Hz.
        container: FFmpeg's name for the kind of file, such as "mp3" or "mov".
        encoder: The program that an MP3's header names, if that header's checksum is right.
        delay: The seconds that the encoder put before the sound. Our clock leaves them out.
        has_header: Whether it is an MP3 that starts with a Xing or VBRI header. Only some state a delay.
            It is None in a manifest from before 0.4.0, when only such a header could give a delay.
    """

    title: str = ""
    artist: str = ""
    album: str = ""
    genre: str = ""
    rate: int = 0
    container: str = ""
    encoder: str = ""
    delay: float = 0.0
    has_header: bool | None = None

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Tags":
        """The tags with these `values`. Keys from a later release are passed over."""
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})

    @property
    def header_frame(self) -> float:
        """The seconds of the silent frame that holds an MP3's header. Our clock leaves it out too."""
        has_header = self.delay > 0 if self.has_header is None else self.has_header
        if self.container != "mp3" or not has_header or not self.rate:
            return 0.0
        samples = MPEG1_FRAME if self.rate >= LOWEST_MPEG1_RATE else MPEG1_FRAME // 2
        return samples / self.rate


def read_tags(path: Path) -> Tags:
    """Read the tags of the audio file at `path`. Nothing is decoded.

    Raises:
        SonoformError: If it is not audio.
    """
    from sonoform.audio.containers import follows_header_frame, mapped
    from sonoform.audio.tracks import open_track, track_addresses

    with open_track(path, track_addresses(path)[0], exact_positions=False) as track:
        stream = track.stream
        # Ogg keeps its tags on the stream. Elsewhere a stream's title is that of a track, such as "Stereo".
        metadata = stream.metadata if track.format == "ogg" else track.container.metadata
        found = {name.lower(): " ".join(text.split()) for name, text in metadata.items()}
        texts = {name: printable(found.get(name, ""))[:LONGEST_TAG] for name in TEXT_TAGS}

        first = next(track.packets(), None)
        delay = 0.0
        if first is not None and first.pts is not None:
            delay = max(track.start - float(first.pts * first.time_base), 0.0)
        has_header = False
        if track.format == "mp3" and first is not None and first.pos is not None:
            with mapped(path) as data:
                has_header = follows_header_frame(data, first.pos)
        return Tags(
            **texts,
            rate=stream.codec_context.sample_rate or 0,
            container=track.format.split(",")[0],
            encoder=printable(stream.metadata.get("encoder", ""))[:LONGEST_TAG],
            delay=round(delay, 6),
            has_header=has_header,
        )


def identify(path: Path) -> RecordingDigests:
    """Return the digests of the audio file at `path`. They are cached until the file is modified.

    Raises:
        SonoformError: If it is not audio that can be analysed.
    """
    return RecordingDigests(*cached_until_modified(_read_digests, path, "recording"))


def _read_digests(path: Path) -> tuple[str, str]:
    from sonoform.audio import check_audio
    from sonoform.audio.tracks import open_track, track_addresses

    check_audio(path)
    sounds = []
    for address in track_addresses(path):
        with open_track(path, address, exact_positions=False) as track:
            sounds.append(_track_digest(track))
    return file_digest(path), digest(*sounds)


def _track_digest(track: "Track") -> str:
    """A hash of the coded sound and of when it plays. Nothing is decoded, so this is quick."""
    payload = hashlib.sha256()
    timestamps = []
    for packet in track.packets():
        payload.update(packet)
        if packet.pts is not None:
            timestamps.append(packet.pts)
    stream = track.stream
    first_and_last = [float(pts * (stream.time_base or 0)) for pts in timestamps[:1] + timestamps[-1:]]
    # In tenths of a second, because a program that rewrites tags may round the timestamps.
    extent = [round(10 * (time - track.start)) for time in first_and_last]
    codec = stream.codec_context
    return digest(payload.hexdigest(), extent, codec.name, codec.sample_rate, codec.layout.nb_channels)


def is_same_recording(audio: Path, recording: RecordingDigests) -> bool:
    """Whether the file `audio` can be read, and is that `recording`."""
    try:
        return identify(audio).matches(recording)
    except (OSError, SonoformError):
        return False


def audio_key(audio: str) -> str:
    """A short hash of the resolved path `audio`. Pages get shared, so they hold this and not the folders."""
    return digest(audio)[:AUDIO_KEY_DIGITS]


def remember_location(recording: RecordingDigests, audio: str) -> None:
    """Record that `recording` is at the resolved path `audio`, for the corrections saved from its page."""
    if not recording.digests or audio in _locations(recording):
        return
    file = _locations_file(recording)
    # Copies of one sound share the file, and may be exported at once. If it cannot be written, a correction
    # still finds its audio beside it, or through `--out`.
    with suppress(OSError), locked(file.with_name(".lock")):
        others = [path for path in _locations(recording) if path != audio and is_file(path)]
        write_text(file, json.dumps([*others, audio]))


def full_path(path: str, recording: RecordingDigests, key: str) -> str:
    """The `path` in a result of `recording`, with the folders that a page has left out, if they are known.

    Args:
        path: As the result gives it.
        recording: The result's digests.
        key: Its `SavedResult.audio_key`.
    """
    if not recording.digests or Path(path).name != path:
        return path
    here = os.path.realpath(path)
    known = [other for other in _locations(recording) if is_file(other)][::-1]
    named = [other for other in known if audio_key(other) == key]
    namesakes = [other for other in known if Path(other).name == path]
    candidates = named or namesakes or (known if key else [])  # the last if the audio has been renamed
    return path if here in candidates or not candidates else candidates[0]


def with_full_path(saved: SavedResult) -> Result:
    """A copy of the result in `saved`, with its `full_path`."""
    path = saved.result.path
    return replace(saved.result, path=path and full_path(path, saved.recording, saved.audio_key))


def _locations_file(recording: RecordingDigests) -> Path:
    name = digest(recording.sound_digest or recording.audio_digest)
    return state_dir() / "locations" / name[:2] / name[2:]


def _locations(recording: RecordingDigests) -> list[str]:
    try:
        return json.loads(_locations_file(recording).read_bytes())
    except (OSError, ValueError):
        return []
