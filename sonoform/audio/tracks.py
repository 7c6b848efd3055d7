"""Opening a file's sound track, and decoding as much of it as a player would."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition

from sonoform.audio.containers import is_wav, link_starts, mapped, size_without_padding, wav_outruns_header
from sonoform.errors import SonoformError

MAX_HOURS = 4
MAX_SECONDS = MAX_HOURS * 3600
TOO_LONG = f"longer than the limit of {MAX_HOURS} hours; split it first"
RATES = range(1_000, 768_001)  # Hz
NOT_AUDIO = "not audio in a known format, or too damaged or truncated to play"

# Only formats that hold their own audio. A playlist could make FFmpeg open other files, or the network.
_LOCAL_ONLY = {
    "protocol_whitelist": "file,subfile",
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,eac3,flac,flv,matroska,mov,mp3,mpc,mpc8,"
    "mpeg,mpegts,nistsphere,ogg,tta,w64,wav,wv",
}
_UNLISTED_TRACKS = ("mpeg", "flv")  # formats in which a track is found only when it starts
_LONG_SEARCH = {"analyzeduration": str(MAX_SECONDS * av.time_base), "probesize": str(256 << 20)}
_SHORT_PROBE = {"max_probe_packets": "3"}  # looking for DTS in a WAV takes longer than reading it
_TO_THE_END = {"ignore_length": "1", "seekable": "0"}  # or FFmpeg would search the samples for more chunks
_UNPARSED = {"fflags": "+noparse+nofillin"}
# PyAV 18 refuses a file with a tag that is not UTF-8. Later ones are lenient, and lack the option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)
_CHECKSUMMED = ("flac", "tta", "wavpack")  # codecs that would otherwise turn damage into loud noise
_MAX_READ_ERRORS = 10_000  # in a row. Each takes an Ogg or MPEG-TS reader 64 kB further.


class Track:
    """An open sound track. Its times are the file's own timestamps, in seconds.

    Args:
        path: The file.
        container: The open file, or one link of a chained Ogg.
        stream: The track in it.

    Attributes:
        format: FFmpeg's name for the container.
        start: Where a player's clock shows zero.
        others_end: How far the picture and the other tracks have been read.
        errors: How often reading or decoding has failed so far.
        has_checksums: Whether a frame that decodes is sure to be whole.
        is_read_to_end: Whether `packets` has reached the end of the file.
    """

    def __init__(self, path: Path, container: InputContainer, stream: AudioStream) -> None:
        self.path = path
        self.container = container
        self.stream = stream
        self.format = container.format.name
        self.start = (container.start_time or 0) / av.time_base
        self.others_end = self.start
        self.errors = 0
        self.is_read_to_end = False
        self._errors_at_reset = 0
        self._decoder = stream.codec_context
        self._decoder.thread_count = 1  # extra threads would hang a forked process
        self.has_checksums = self._decoder.name in _CHECKSUMMED
        if self.has_checksums:
            self._decoder.options = {"err_detect": "crccheck+explode"}

    def packets(self) -> Iterator[av.Packet]:
        """The track's packets, past any damage to the container. An empty one flushes the decoder."""
        others = [
            stream
            for stream in self.container.streams
            if stream.type in ("audio", "video", "subtitle")
            and stream.index != self.stream.index
            and not stream.disposition & Disposition.attached_pic
        ]
        errors_in_a_row = 0
        while errors_in_a_row < _MAX_READ_ERRORS:
            try:
                for packet in self.container.demux([self.stream, *others]):
                    errors_in_a_row = 0
                    if not others or packet.stream is self.stream:
                        yield packet
                    elif packet.pts is not None:
                        end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                        self.others_end = max(self.others_end, end)
            except av.FFmpegError as error:
                # An MPEG-TS asks us to try again after each 64 kB of damage. Any other OSError is the disk's.
                if isinstance(error, OSError) and not isinstance(error, BlockingIOError):
                    raise
                self.errors += 1
                errors_in_a_row += 1
            else:
                self.is_read_to_end = True
                return

    def decode(self, packet: av.Packet) -> list[av.AudioFrame]:
        """The frames in `packet`. If it is damaged there are none, and `errors` goes up."""
        if packet.is_corrupt and self.format == "mpegts":  # part of it never arrived
            self.errors += 1
            return []
        if self.errors > self._errors_at_reset and self._decoder.name.startswith("mp3"):
            self._decoder.flush_buffers()  # or frames would borrow their bits from before the damage
            self._errors_at_reset = self.errors
        try:
            return self._decoder.decode(packet)
        except av.FFmpegError:
            self.errors += 1
            return []

    def check_length(self) -> None:
        """Refuse a track that is too long. This uses up its packets if the header says that it is."""
        if not self.claims_too_long():
            return
        # The header may be wrong. Adding up the packets is far quicker than decoding them.
        limit = int(MAX_SECONDS / (self.stream.time_base or 1))
        ticks = 0
        for packet in self.packets():
            ticks += packet.duration or 0
            if ticks > limit:
                raise SonoformError(TOO_LONG)

    def claims_too_long(self) -> bool:
        """Whether the header states more than the limit."""
        return (self.container.duration or 0) > MAX_SECONDS * av.time_base


def track_addresses(path: Path) -> list[str]:
    """What FFmpeg must open, one after the other, to play the file at `path`.

    That is the file itself, or each link of a chained Ogg, whose codec, rate and clock are its own.
    Unused space at the end is left out.

    Raises:
        SonoformError: If the path is not that of a file with something in it.
    """
    if not path.is_file():
        raise SonoformError("not a file" if path.exists() else "no such file")
    if path.stat().st_size == 0:
        raise SonoformError("the file is empty")
    whole = f"file:{path.absolute()}"
    with mapped(path) as data:
        edges = [*link_starts(data), size_without_padding(data)]
        if edges == [0, len(data)]:
            return [whole]
    return [f"subfile,,start,{start},end,{end},,:{whole}" for start, end in pairwise(edges)]


def _open(address: str, options: dict[str, str]) -> InputContainer:
    try:
        return av.open(address, container_options=_LOCAL_ONLY | options, **_LENIENT_TAGS)
    except av.FFmpegError as error:
        raise SonoformError(NOT_AUDIO) from error


@contextmanager
def open_track(path: Path, address: str, exact_positions: bool = True) -> Iterator[Track]:
    """Open the sound track that a player would choose.

    Args:
        path: The file.
        address: One of its `track_addresses`.
        exact_positions: Whether raw AAC is to give its packets' true positions in place of their durations.

    Raises:
        SonoformError: If there is no sound track that can be decoded.
    """
    with mapped(path) as data:
        options = dict(_SHORT_PROBE) if is_wav(data) else {}
        if wav_outruns_header(data):
            options |= _TO_THE_END
    container = _open(address, options)
    if container.format.name == "aac" and exact_positions:  # the parser hides the bytes that were skipped
        container.close()
        container = _open(address, _UNPARSED)
    elif container.format.name in _UNLISTED_TRACKS and not container.streams.audio:
        container.close()
        container = _open(address, _LONG_SEARCH)
    with container:
        if not container.streams.audio:
            raise SonoformError("it has no sound track" if container.streams.video else NOT_AUDIO)
        # FFmpeg calls no track best if it starts late, as its rate is not known yet.
        stream = container.streams.best("audio") or container.streams.audio[0]
        assert isinstance(stream, AudioStream)
        if stream.codec_context is None or "s64" in stream.codec_context.name:  # PyAV has no array for these
            raise SonoformError("its audio codec is not supported")
        yield Track(path, container, stream)
