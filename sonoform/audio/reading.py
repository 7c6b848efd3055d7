"""Audio from files and arrays, as blocks of finite float32 samples in one or two channels."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from sonoform.audio.cleanup import release_filters
from sonoform.audio.containers import is_truncated, wav_outruns_header
from sonoform.errors import SonoformError
from sonoform.results import Gap

MAX_HOURS = 4
BLOCK_SECONDS = 30
RATES = range(1_000, 768_001)

_CHUNK = 1 << 15  # resampling costs mostly per call, so codec frames are gathered first
_TOO_LONG = f"longer than the limit of {MAX_HOURS} hours; split it first"
_NOT_AUDIO = "not audio in a known format, or damaged"
_TRUNCATED = "truncated: the file stops before the end of its audio"
# Only formats that hold their own audio. A playlist could make FFmpeg open other files, or the network.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,eac3,flac,flv,matroska,mov,mp3,mpc,mpc8,"
    "mpeg,mpegts,nistsphere,ogg,tta,w64,wav,wv",
}

Chunk = tuple[int, np.ndarray]  # a sample rate, and samples of any type in (channels, n)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, AudioStream]]:
    if not path.is_file():
        raise SonoformError("not a file" if path.exists() else "no such file")
    if path.stat().st_size == 0:
        raise SonoformError("the file is empty")
    if is_truncated(path):
        raise SonoformError(_TRUNCATED)
    options = _LOCAL_ONLY | ({"ignore_length": "1"} if wav_outruns_header(path) else {})
    try:
        container = av.open(f"file:{path.absolute()}", container_options=options, metadata_errors="ignore")
    except av.FFmpegError as error:
        raise SonoformError(_NOT_AUDIO) from error
    with container:
        stream = container.streams.best("audio")
        if not isinstance(stream, AudioStream):
            raise SonoformError("it has no sound track" if container.streams.video else _NOT_AUDIO)
        if stream.codec_context is None or "s64" in stream.codec_context.name:  # PyAV has no array for these
            raise SonoformError("its audio codec is not supported")
        stream.codec_context.thread_count = 1
        yield container, stream


def _check(path: Path) -> None:
    with _opened(path) as (container, stream):
        if (container.duration or 0) > MAX_HOURS * 3600 * av.time_base:
            # The header may be wrong. Adding up the packets is far quicker than decoding them.
            ticks, limit = 0, int(MAX_HOURS * 3600 / (stream.time_base or 1))
            for packet in container.demux(stream):
                if (ticks := ticks + (packet.duration or 0)) > limit:
                    raise SonoformError(_TOO_LONG)


def _decode(path: Path) -> Iterator[av.AudioFrame]:
    with _opened(path) as (container, stream):
        claimed = (container.duration or 0) / av.time_base
        if claimed > MAX_HOURS * 3600:
            _check(path)
        seconds, packets, lost, last_lost = 0.0, 0, 0, -3
        for packets, packet in enumerate(container.demux(stream)):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:  # players skip a bad frame too: often it is only a tag in mid-stream
                lost, last_lost = lost + 1, packets
                continue
            for frame in frames:
                seconds += frame.samples / frame.sample_rate
                yield frame
        if last_lost >= packets - 1 and seconds < 0.99 * claimed and container.format.name == "flac":
            raise SonoformError(_TRUNCATED)
        if lost > 2 + packets // 100 or (lost and not seconds):
            raise SonoformError(f"damaged: {lost} of its {packets} audio frames cannot be decoded")


def _chunks(frames: Iterable[av.AudioFrame]) -> Iterator[Chunk]:
    def drain(fifo: av.AudioFifo) -> Iterator[Chunk]:
        if (frame := fifo.read()) is not None:
            samples = frame.to_ndarray()
            yield (
                frame.sample_rate,
                samples if frame.format.is_planar else samples.reshape(frame.samples, -1).T,
            )

    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        try:
            fifo.write(frame)
        except ValueError:  # the rate, type or channels have changed
            yield from drain(fifo)
            fifo = av.AudioFifo()
            fifo.write(frame)
        if fifo.samples >= _CHUNK:
            yield from drain(fifo)
    yield from drain(fifo)


def _clean(samples: np.ndarray, channels: int) -> np.ndarray:
    """Finite float32 samples with full scale at 1, in one or two channels."""
    with np.errstate(over="ignore", invalid="ignore"):
        clean = np.ascontiguousarray(samples, np.float32)
        if samples.dtype.kind in "iu":
            clean = clean * np.float32(2.0 ** (1 - 8 * samples.itemsize)) - (samples.dtype.kind == "u")
        elif not (clean.min() > -1e12 and clean.max() < 1e12):  # before resampling would smear a NaN
            clean = np.where(np.abs(clean) < 1e12, clean, np.float32(0))
    if len(clean) > 2:  # every layout starts with left and right, and no other channel may go unheard
        clean = (clean[:2] + clean[2:].sum(0)) / np.float32(np.sqrt(len(clean) - 1))
    if len(clean) != channels:
        clean = to_mono(clean)[None].repeat(channels, 0)
    return clean


def _resample(chunks: Iterable[Chunk], rate: int) -> Iterator[np.ndarray]:
    channels, seconds, blocks = 0, 0.0, 0
    for source_rate, run in groupby(chunks, key=lambda chunk: chunk[0]):
        if source_rate not in RATES:
            raise SonoformError(f"a sample rate of {source_rate} Hz is outside {RATES[0]} to {RATES[-1]} Hz")
        resampler = av.AudioResampler("fltp", rate=rate, threads=1)
        try:
            for _, samples in run:
                if (seconds := seconds + samples.shape[1] / source_rate) > MAX_HOURS * 3600 + 1:
                    raise SonoformError(_TOO_LONG)
                channels = channels or min(len(samples), 2)
                frame = av.AudioFrame.from_ndarray(
                    _clean(samples, channels), "fltp", ("mono", "stereo")[channels - 1]
                )
                frame.sample_rate = source_rate
                for block in resampler.resample(frame):
                    blocks += 1
                    yield block.to_ndarray()
            for block in resampler.resample(None):
                blocks += 1
                yield block.to_ndarray()
        finally:
            release_filters(resampler)
    if not blocks:
        raise SonoformError("it holds no audio samples" if seconds == 0 else "too short to analyse")


def _in_blocks(pieces: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The resampler could do this, but would keep 10 MB for each file until the next garbage collection."""
    pending, count = [], 0
    for piece in pieces:
        pending.append(piece)
        count += piece.shape[1]
        if count >= size:
            *whole, rest = np.split(np.hstack(pending), range(size, count + 1, size), 1)
            yield from map(np.ascontiguousarray, whole)
            pending, count = [rest], rest.shape[1]
    if count:
        yield np.hstack(pending)


@contextmanager
def _naming(source: str | Path) -> Iterator[None]:
    try:
        try:
            yield
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)
            raise
    except SonoformError as error:
        raise SonoformError(f"{source}: {error}") from error
    except OSError as error:
        raise SonoformError(f"{source}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise SonoformError(f"{source}: cannot be read to its end: {error.strerror}") from error


def stream_audio(path: str | Path, rate: int, gaps: list[Gap] | None = None) -> Iterator[np.ndarray]:
    """Float32 blocks of shape (1 or 2 channels, samples) at `rate`, from a local audio or video file."""
    with _naming(path):
        yield from _in_blocks(_resample(_chunks(_decode(Path(path))), rate), BLOCK_SECONDS * rate)


def stream_array(audio: Any, sample_rate: float, rate: int) -> Iterator[np.ndarray]:
    """The same from an array or tensor: (samples,), or channels and samples in either order."""
    if hasattr(audio, "detach"):
        audio = (audio.detach().float() if audio.is_floating_point() else audio).cpu().numpy()
    samples = np.atleast_2d(np.squeeze(audio))
    with _naming("audio array"):
        if samples.dtype.kind not in "fiu" or samples.dtype == np.int64:
            raise SonoformError(f"samples must be floats or integers of up to 32 bits, not {samples.dtype}")
        if samples.ndim > 2 or min(samples.shape) > 64:
            raise SonoformError(f"the shape must be (samples,) or (channels, samples), not {samples.shape}")
        samples = samples.T if len(samples) > samples.shape[1] else samples
        if sample_rate >= RATES[0] and samples.shape[1] > MAX_HOURS * 3600 * sample_rate:
            raise SonoformError(_TOO_LONG)
        starts = range(0, samples.shape[1] if samples.size else 0, _CHUNK)
        yield from _in_blocks(
            _resample(((round(sample_rate), samples[:, i : i + _CHUNK]) for i in starts), rate),
            BLOCK_SECONDS * rate,
        )


def check_audio(path: str | Path) -> None:
    """Raise at once what `stream_audio` would before its first block, so that no model is loaded in vain."""
    with _naming(path):
        _check(Path(path))


def source_rate(path: str | Path) -> int:
    """The sample rate at which a file starts."""
    with _naming(path), _opened(Path(path)) as (_, stream):
        return stream.rate


def to_mono(block: np.ndarray) -> np.ndarray:
    """(1 or 2 channels, samples) to (samples,). Channels in opposite phase add up instead of cancelling."""
    if len(block) == 1:
        return block[0]
    left, right = block
    across, *within = (
        float(np.einsum("i,i", a, b)) for a, b in ((left, right), (left, left), (right, right))
    )
    mono = left - right if across < -0.1 * (within[0] * within[1]) ** 0.5 else left + right
    mono *= 0.5
    return mono


def read_mono(path: str | Path, rate: int) -> np.ndarray:
    """A whole file as float32 samples at `rate`."""
    return np.concatenate([to_mono(block) for block in stream_audio(path, rate)])
