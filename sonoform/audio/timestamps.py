"""What a file says about time: when each frame plays, and where the whole should end."""

from collections.abc import Iterator

import av

from sonoform.audio.containers import find_xing, mapped, share_present
from sonoform.audio.raw_streams import FRAMINGS, frame_times
from sonoform.audio.tracks import Track

LONGEST_CODEC_DELAY = 0.25  # seconds between a track's first packet and its first sample
# FFmpeg works out these formats' durations from what is in the file, or guesses them from the bit rate.
_NO_STATED_END = ("mpeg", "mpegts", "ogg", "amr", "wav", "w64", *FRAMINGS)

# A frame, its seconds from the track's start if they are known, and whether damage came just before it.
Stamped = tuple[av.AudioFrame, float | None, bool]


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
    """Frames simply follow each other until one follows damage. Only then is the whole file surveyed."""
    framing = FRAMINGS[track.format]
    with mapped(track.path) as data:
        xing = find_xing(data)
    times = None
    previous_end = None  # in bytes
    follows_damage = False
    for packet in track.packets():
        position = packet.pos
        if position is None:  # the flush, of which these codecs have no need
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
