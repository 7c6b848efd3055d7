"""Placing decoded frames on the timeline that a player shows, with silence where audio is missing.

`Playback` follows a container's timestamps. Raw MP3, AAC, AC-3 and DTS streams have none, so after a hole
FFmpeg plays everything too early. `frame_times` estimates each hole's duration from its size in bytes, from
the bit rate elsewhere in the file, and from the frame count in an MP3's Xing header.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from sonoform.audio.containers import Xing, find_xing, mapped, share_present, tag_bytes
from sonoform.audio.tracks import MAX_SECONDS, NOT_AUDIO, TOO_LONG, Track, open_track, track_addresses
from sonoform.errors import SonoformError
from sonoform.results import Gap

MAX_UNCERTAINTY = 0.5  # seconds, over all of a file's holes
SHORTEST_RUN = 4  # frames in a row. Fewer can be noise that happens to decode.


class Framing(NamedTuple):
    """What a whole frame of one format looks like."""

    first_bytes: bytes  # it starts with one of these
    longest: int  # bytes

    def fits(self, packet: av.Packet) -> bool:
        """Whether `packet` can be a frame. FFmpeg joins the bytes that it cannot place to a neighbour."""
        return 0 < packet.size <= self.longest and memoryview(packet)[0] in self.first_bytes


FRAMINGS = {
    "mp3": Framing(b"\xff", 2881),
    "aac": Framing(b"\xff", 8191),
    "ac3": Framing(b"\x0b\x77", 3840),
    "eac3": Framing(b"\x0b\x77", 16_384),
    "dts": Framing(b"\x7f\xfe\x1f\xff", 65_536),
}


class _Frame(NamedTuple):
    start: int  # bytes into the file
    end: int
    seconds: float


def _intact_frames(path: Path) -> tuple[list[_Frame], Framing]:
    runs: list[list[_Frame]] = []
    with open_track(path, track_addresses(path)[0]) as track:
        framing = FRAMINGS[track.format]
        for packet in filter(framing.fits, track.packets()):
            errors = track.errors
            seconds = sum(frame.samples / frame.sample_rate for frame in track.decode(packet))
            if track.errors > errors or packet.pos is None:
                continue
            if not runs or runs[-1][-1].end != packet.pos:
                runs.append([])
            runs[-1].append(_Frame(packet.pos, packet.pos + packet.size, seconds))
    return [frame for run in runs if len(run) >= SHORTEST_RUN for frame in run], framing


def _estimate(frames: list[_Frame], holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The seconds that each hole's bytes take in the rest of the file, and how far off that may be."""
    sizes = np.cumsum([0] + [frame.end - frame.start for frame in frames])
    times = np.cumsum([0] + [frame.seconds for frame in frames])
    seconds = np.zeros(len(holes))
    uncertainties = np.zeros(len(holes))
    for i in np.flatnonzero(holes):
        window = min(holes[i], sizes[-1] / 2)
        starts = np.linspace(0, sizes[-1] - window, 200)
        taken = np.interp(starts + window, sizes, times) - np.interp(starts, sizes, times)
        low, middle, high = np.percentile(taken * holes[i] / window, [5, 50, 95])
        seconds[i] = middle
        uncertainties[i] = max(high - middle, middle - low)
    return seconds, uncertainties


def _seconds_lost(xing: Xing | None, frames: list[_Frame], hole_bytes: int, framing: Framing) -> float | None:
    """The length of all holes together, if a Xing header describes this very file."""
    if xing is None:
        return None
    excess = frames[-1].end - (xing.position + xing.size)  # junk adds bytes; a cut or a join changes more
    if not -framing.longest <= excess <= hole_bytes + framing.longest or xing.frames < len(frames):
        return None
    return (xing.frames - len(frames)) * frames[len(frames) // 2].seconds


def frame_times(path: Path) -> dict[int, float]:
    """When each intact frame of a damaged raw stream plays.

    Args:
        path: A file in one of the formats of `FRAMINGS`.

    Returns:
        Seconds from the start, by the frame's position in bytes.

    Raises:
        SonoformError: If no frame is intact, or the bit rate varies too much to tell how much is lost.
    """
    frames, framing = _intact_frames(path)
    if not frames:
        raise SonoformError(NOT_AUDIO)
    holes = np.zeros(len(frames), int)  # the bytes lost before each frame
    with mapped(path) as data:
        xing = find_xing(data)
        if xing and frames[0].start - xing.position > framing.longest:
            holes[0] = frames[0].start - xing.position
        for i, (before, after) in enumerate(pairwise(frames), 1):
            if after.start > before.end:
                tags = tag_bytes(data, before.end, after.start)
                rest = after.start - before.end - tags
                if not tags or rest > framing.longest:  # a tag takes one frame with it
                    holes[i] = rest

    seconds, uncertainties = _estimate(frames, holes)
    total = _seconds_lost(xing, frames, holes.sum(), framing)
    if total is not None and seconds.any():
        seconds *= total / seconds.sum()
        uncertainties[uncertainties.argmax()] = 0  # the total settles one hole
    lengths = np.array([frame.seconds for frame in frames])
    starts = np.cumsum(seconds + lengths) - lengths
    if np.linalg.norm(uncertainties) > MAX_UNCERTAINTY:
        first = np.flatnonzero(holes)[0]
        raise SonoformError(
            f"damaged at {starts[first] - seconds[first]:.1f} s, and with no timestamps and a varying bit "
            "rate the times after that cannot be known; convert it to WAV to analyse what is left"
        )
    return {frame.start: float(start) for frame, start in zip(frames, starts, strict=True)}


# All in seconds.
JITTER = 0.05  # by which a timestamp may differ from the count of samples
ROUNDING = 0.005  # the same at the start and after damage, where the count is not to be trusted
LOOKAHEAD = 1.0  # for which a jump must last. One that reverts sooner was a wrong timestamp.
LOOSE_EDGE = 0.5  # by which sound and picture start or end apart in ordinary videos
LOOSE_END = 0.1  # by which an ordinary header overstates the duration
LONGEST_DROPOUT = 600  # in a broadcast format. A longer jump is a clock reset.

_BROADCAST = ("mpeg", "mpegts")  # formats whose clock may be reset at any point
_GAPLESS = ("flac", "ogg", "asf")  # formats that cannot hold a pause, so that a jump is damage


LONGEST_CODEC_DELAY = 0.25  # seconds between a track's first packet and its first sample
# FFmpeg works out these formats' durations from what is in the file, or guesses them from the bit rate.
_NO_STATED_END = ("mpeg", "mpegts", "ogg", "amr", "wav", "w64", *FRAMINGS)

# A frame, its seconds from the track's start if they are known, and whether damage came just before it.
Stamped = tuple[av.AudioFrame, float | None, bool]


def _seconds(frame: av.AudioFrame) -> float:
    return frame.samples / frame.sample_rate


class Playback:
    """One track being played. Times are in seconds.

    Args:
        track: What to play.
        now: The time at which it starts: 0, or the end of the link before it in a chained file.
        gaps: The list to which missing and damaged intervals are appended.

    Attributes:
        now: How far it has been played, silence included.
    """

    def __init__(self, track: Track, now: float, gaps: list[Gap]) -> None:
        self.now = now
        self._track = track
        self._gaps = gaps
        self._origin = now  # when the track's own time is zero
        self._end = stated_end(track)  # in the track's own time
        self._frames = stamped_frames(track)
        self._ahead: deque[Stamped] = deque()  # decoded, but not played yet
        self._has_started = False

    def play(self) -> Iterator[av.AudioFrame | float]:
        """Decode the track.

        Yields:
            Frames, and between them the seconds of silence that keep each at its time.

        Raises:
            SonoformError: If the clock cannot be recovered, or passes the limit.
        """
        tolerance = ROUNDING
        errors = 0  # up to the latest frame
        held = None  # the latest frame, until it is known that no damage starts inside it
        while stamped := (self._ahead.popleft() if self._ahead else next(self._frames, None)):
            frame, time, follows_damage = stamped
            seconds = _seconds(frame)
            if follows_damage:
                tolerance = ROUNDING
            if time is not None and abs(self._origin + time - self.now) > tolerance:
                jump = self._confirmed_jump(time, seconds)
                if jump < -seconds / 2:  # an overlap: this time has been played already
                    tolerance = ROUNDING
                    continue
                if jump > 0:
                    cause = self._cause_of(jump, follows_damage)
                    if held and cause == "damaged" and not self._track.has_checksums:
                        # The frames on either side may be half garbage, which decodes as a loud burst.
                        self.now -= _seconds(held)
                        yield self._wait(_seconds(held) + jump + seconds, cause)
                        held = None
                        tolerance = JITTER
                        continue
                    if held:
                        yield held
                        held = None
                    yield self._wait(jump, cause)
            if held:
                yield held
            held = frame
            tolerance = JITTER
            errors = self._track.errors
            self._has_started = True
            self.now += seconds
        if held:
            yield held
        if self._has_started:
            is_damaged = self._track.errors > errors + 1  # one error is only a frame that was cut through
            yield from self._finish("damaged" if is_damaged else "missing")

    def _confirmed_jump(self, time: float, seconds: float) -> float:
        """How long after now a frame plays that is stamped `time` and lasts `seconds`."""
        played = self.now - self._origin
        jump = time - played
        is_lasting = self._read_ahead()
        if abs(jump) > JITTER and self._is_contradicted(jump, played + seconds):
            return 0.0
        if self._has_started and self._is_new_clock(time, jump):
            self._origin -= jump
            self._end = None
            self._track.others_end = self._track.start + time
            return 0.0
        if self._end is not None and played <= self._end < time - LOOKAHEAD:
            if is_lasting:
                raise SonoformError(
                    f"damaged: its timestamps jump from {played:.1f} s to {time:.1f} s, which is past its end"
                )
            return 0.0
        return jump

    def _read_ahead(self) -> bool:
        """Decode the next `LOOKAHEAD` seconds. False if the track ends sooner."""
        seconds = sum(_seconds(frame) for frame, _, _ in self._ahead)
        while seconds < LOOKAHEAD:
            stamped = next(self._frames, None)
            if stamped is None:
                return False
            self._ahead.append(stamped)
            seconds += _seconds(stamped[0])
        return True

    def _is_contradicted(self, jump: float, expected: float) -> bool:
        """Whether any frame ahead contradicts `jump`. Without it, the first would play at `expected`."""
        latest = max(jump / 2, JITTER) if jump > 0 else math.inf
        for frame, time, _ in self._ahead:
            if time is not None and -JITTER <= time - expected <= latest:
                return True
            expected += _seconds(frame)
        return False

    def _is_new_clock(self, time: float, jump: float) -> bool:
        """Whether a lasting jump to `time` is a joint between two recordings, which a player plays across."""
        if self._track.format in _BROADCAST:
            return jump < -JITTER or jump > LONGEST_DROPOUT
        return jump < -LOOSE_EDGE and time < LOOSE_EDGE

    def _cause_of(self, jump: float, follows_damage: bool) -> str | None:
        if follows_damage or (self._has_started and self._track.format in _GAPLESS):
            return "damaged"
        if not self._has_started and jump < LOOSE_EDGE:
            return None
        return "missing"

    def _wait(self, seconds: float, cause: str | None) -> float:
        """Let `seconds` pass in silence, and record them as a gap if they have a cause."""
        if self.now + seconds > MAX_SECONDS:
            raise SonoformError(f"its timestamps jump at {self.now:.1f} s, which makes it {TOO_LONG}")
        if cause:
            self._record(self.now + seconds, cause)
        self.now += seconds
        return seconds

    def _record(self, end: float, cause: str) -> None:
        self._gaps.append(Gap(round(self.now, 3), round(end, 3), cause))

    def _finish(self, cause: str) -> Iterator[float]:
        """Play on in silence while the picture does, and record what the file should hold beyond that."""
        track = self._track
        played = self.now - self._origin
        if self._end is None and not track.is_read_to_end:
            raise SonoformError(f"damaged: it cannot be read past {self.now:.1f} s")
        if track.format == "avi" and track.stream.duration == track.stream.frames:  # the file is not cut
            counted = track.stream.frames * (track.stream.time_base or 0)
            if counted > played + LOOKAHEAD:
                raise SonoformError("damaged: some sound is lost, and AVI has no timestamps to say where")

        others_end = track.others_end - track.start
        if self._end is not None:
            others_end = min(others_end, self._end)
        if played + LOOSE_EDGE < others_end < MAX_SECONDS:
            yield self._wait(others_end - played, cause)

        end = end_by_size(track, played) if self._end is None else self._end
        slack = LOOSE_EDGE if others_end > 0 else LOOSE_END
        if max(played, others_end) + slack < end < MAX_SECONDS:  # a longer claim is a broken header
            self._record(self._origin + end, cause)


def stamped_frames(track: Track) -> Iterator[Stamped]:
    """Decode all that can be decoded of `track`, and give each frame the time that the file gives it."""
    return _raw_frames(track) if track.format in FRAMINGS else _container_frames(track)


def _container_frames(track: Track) -> Iterator[Stamped]:
    tick = float(track.stream.time_base or 0)
    errors = 0
    first_packet = None  # its time
    is_first_frame = True
    for packet in track.packets():
        if first_packet is None and packet.pts is not None:
            first_packet = packet.pts * tick
        for frame in track.decode(packet):
            if frame.pts is None:
                yield frame, None, False
                continue
            time = frame.pts * tick
            if is_first_frame:
                is_first_frame = False
                starts_at_once = first_packet is not None and first_packet <= track.start + tick
                if starts_at_once and not track.errors and abs(time - track.start) < LONGEST_CODEC_DELAY:
                    track.start = time
            yield frame, time - track.start, track.errors > errors
            errors = track.errors


def _raw_frames(track: Track) -> Iterator[Stamped]:
    """Yield a raw stream's frames. Their times are estimated only once damage has been found."""
    framing = FRAMINGS[track.format]
    with mapped(track.path) as data:
        xing = find_xing(data)
    times = None
    previous_end = None  # in bytes
    follows_damage = False
    for packet in track.packets():
        position = packet.pos
        if position is None:  # the flush packet, which these codecs do not need
            continue
        if not framing.fits(packet):
            track.errors += 1
            continue
        if times is not None and position not in times:
            continue
        frames = track.decode(packet)
        if not frames and track.errors:
            continue
        if previous_end is None:
            follows_damage = bool(track.errors or (xing and position - xing.position > framing.longest))
        elif position != previous_end:
            follows_damage = True
        if follows_damage and times is None:
            times = frame_times(track.path)
            if position not in times:
                continue
        previous_end = position + packet.size
        time = None if times is None else times[position]
        for frame in frames:
            yield frame, time, follows_damage
            time = None
            follows_damage = False


def stated_end(track: Track) -> float | None:
    """Where the header of `track` says that the file ends, in seconds from its start, or None."""
    container = track.container
    stream = track.stream
    if track.format == "mp3":
        with mapped(track.path) as data:
            xing = find_xing(data)
            # Where FFmpeg finds more bytes than the header counts, it guesses from the bit rate instead.
            if xing is None or len(data) - xing.position > xing.size * 17 / 16:
                return None
    elif track.format in _NO_STATED_END:
        return None
    if track.format in ("avi", "caf") and stream.frames > (stream.duration or 0):  # FFmpeg has seen the cut
        return float(stream.frames * (stream.time_base or 0))
    if not container.duration:
        return None
    end = container.duration / av.time_base
    if track.format not in ("matroska,webm", "asf", "flv"):  # whose durations count from timestamp zero
        end += (container.start_time or 0) / av.time_base
    return end - track.start


def end_by_size(track: Track, seconds: float) -> float:
    """Where the file of `track` would end if it had all the bytes that it states, given its `seconds`."""
    if track.format not in ("wav", "w64", "ogg"):
        return seconds
    with mapped(track.path) as data:
        return seconds / share_present(data)
