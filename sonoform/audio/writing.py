"""Encoding audio as WAV, FLAC or MP3."""

import gc
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Final, cast

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext
from av.audio.stream import AudioStream
from av.filter import Graph

from sonoform.errors import SonoformError
from sonoform.files import replacing

LAYOUTS = {1: "mono", 2: "stereo"}
# A packet's side data, whose first field counts the samples to drop at its start.
SKIP: Final = "skip_samples"
SKIP_FIELD = 4  # bytes


@dataclass(frozen=True)
class Encoding:
    """How samples are stored, in FFmpeg's names.

    Attributes:
        container: The file format.
        codec: The encoder.
        sample_format: The type of sample that the encoder is given.
        bit_rate: Bits a second over all channels, or 0 for a lossless codec.
        compression_level: The encoder's trade of speed for size, on its own scale.
    """

    container: str
    codec: str
    sample_format: str
    bit_rate: int = 0
    compression_level: int = 5


WAV = Encoding("wav", "pcm_s16le", "s16")
FLAC = Encoding("flac", "flac", "s32")  # of which it keeps 24 bits
MP3 = Encoding("mp3", "libmp3lame", "fltp", bit_rate=192_000, compression_level=7)
ENCODINGS = {".wav": WAV, ".flac": FLAC, ".mp3": MP3}


def with_whole_delay(packets: list[av.Packet]) -> list[av.Packet]:
    """Make each of an encoder's `packets` that starts before time zero state all of the delay that is left.

    FFmpeg 9 spreads a delay that is longer than a packet over several, but writes only the first one's share
    into an MP3's header. Under 32 kHz, players would then be 529 samples late.
    """
    for packet in packets:
        if packet.pts is not None and packet.pts < 0 and packet.has_sidedata(SKIP):
            skip = packet.get_sidedata(SKIP)
            skip.update((-packet.pts).to_bytes(SKIP_FIELD, "little") + bytes(skip)[SKIP_FIELD:])
            packet.set_sidedata(skip)
    return packets


class _Writer:
    """Appends samples to a file. The first samples decide the number of channels."""

    def __init__(self, file: BinaryIO, rate: int, encoding: Encoding) -> None:
        self._container = av.open(file, "w", format=encoding.container)
        self._stream = cast(AudioStream, self._container.add_stream(encoding.codec, rate))
        self._codec = self._stream.codec_context
        self._codec.format = av.AudioFormat(encoding.sample_format)
        self._codec.bit_rate = encoding.bit_rate
        self._codec.options = {"compression_level": str(encoding.compression_level)}
        self._codec.thread_count = 1  # extra threads would hang a forked process
        self._written = 0

    def write(self, samples: np.ndarray) -> None:
        layout = LAYOUTS[len(samples)]
        if not self._written:
            self._codec.layout = av.AudioLayout(layout)
        if samples.size == 0:
            return
        samples = np.ascontiguousarray(samples.clip(-1, 1), np.float32)
        frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
        frame.sample_rate = self._codec.sample_rate
        frame.pts = self._written
        self._container.mux(with_whole_delay(self._stream.encode(frame)))
        self._written += frame.samples

    def flush(self) -> None:
        self._container.start_encoding()  # so that even no samples make a valid file
        self._container.mux(with_whole_delay(self._stream.encode(None)))

    def close(self) -> None:
        release_filters(self._codec)
        try:
            self._container.close()
        finally:
            del self._codec, self._stream, self._container  # the caller may still hold `write`


@contextmanager
def encoder(file: BinaryIO, rate: int, mp3_bit_rate: int = 0) -> Iterator[Callable[[np.ndarray], None]]:
    """Encode audio block by block, as 24-bit FLAC or as MP3.

    Args:
        file: Open for writing, and seekable.
        rate: The sample rate in Hz.
        mp3_bit_rate: Bits a second for MP3, or 0 for FLAC.

    Yields:
        A function that appends float samples of shape (1 or 2 channels, n), clipped to full scale at 1.
    """
    encoding = replace(MP3, bit_rate=mp3_bit_rate) if mp3_bit_rate else FLAC
    with closing(_Writer(file, rate, encoding)) as writer:
        yield writer.write
        writer.flush()


def write_audio(path: str | Path, samples: np.ndarray, rate: int, encoding: Encoding | None = None) -> None:
    """Save audio. The file appears whole or not at all, and its folder is made if need be.

    Args:
        path: Its suffix chooses the format: 16-bit `.wav`, 24-bit `.flac`, or `.mp3`.
        samples: Floats of shape (n,) or (1 or 2 channels, n). They are clipped to full scale at 1.
        rate: The sample rate in Hz.
        encoding: A format to use whatever the suffix.

    Raises:
        SonoformError: If the suffix, or the samples' shape or type, is none of these.
    """
    path = Path(path)
    encoding = encoding or ENCODINGS.get(path.suffix.lower())
    if encoding is None:
        raise SonoformError(f"{path}: audio is saved as {', '.join(ENCODINGS)}")
    samples = np.atleast_2d(samples)
    if samples.ndim != 2 or len(samples) not in LAYOUTS or samples.dtype.kind != "f":
        raise SonoformError(
            f"{path}: samples must be floats of shape (1 or 2, n), not {samples.dtype} {samples.shape}"
        )
    with replacing(path) as draft, draft.open("wb") as file, closing(_Writer(file, rate, encoding)) as writer:
        writer.write(samples)
        writer.flush()


def release_filters(owner: av.AudioResampler | AudioCodecContext) -> None:
    """Make the graph inside `owner` forget its filters, so that it is freed together with `owner`.

    A graph and its filters refer to each other, so PyAV leaves them to the garbage collector. If the process
    forks first, as a DataLoader does, the child frees a graph whose threads it lacks, and waits for ever.
    PyAV has no public way to the graph, and a full collection takes longer than reading a clip does.
    """
    for part in gc.get_referents(owner):
        if isinstance(part, av.AudioResampler):
            release_filters(part)
        elif isinstance(part, Graph):
            for filters in gc.get_referents(part):
                if isinstance(filters, dict | list):
                    filters.clear()
