"""Converting samples of any type, rate and layout to finite float32 blocks with no DC offset."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

import av
import numpy as np

from sonoform.audio.tracks import MAX_SECONDS, RATES, TOO_LONG
from sonoform.audio.writing import LAYOUTS, release_filters
from sonoform.errors import SonoformError

CHUNK_SAMPLES = 1 << 16  # resampling costs mostly per call, so codec frames are gathered first
LARGEST_SAMPLE = 1e12  # beyond which a float is broken, and its square would overflow
OPPOSITE_PHASE = -0.1  # the correlation of left and right under which adding them would cancel
_UNCHECKED_FORMATS = ("flt", "dbl", "dblp")  # stored floats may be NaN, which resampling would smear


# Detecting a DC offset
FRAME_SECONDS = 0.1  # whole periods of mains hum, at 50 Hz and at 60 Hz
MIN_FRAMES = 3  # to distinguish an offset from a low note
QUIET_PERCENTILE = 10  # of the frames' levels: the background
SHARE_OF_BACKGROUND = 0.25  # of that level, under which an offset hides nothing
SHARE_OF_LEVEL = 0.005  # of the whole block's level, likewise
STEADINESS = 4  # the least ratio of an offset to its variation from frame to frame
RESIDUE = 1e-4  # of the offset: what rounding leaves where there was nothing else


class Chunk(NamedTuple):
    """Samples as the source holds them: an array of any type in the shape (channels, n), or a frame."""

    rate: int
    samples: np.ndarray | av.AudioFrame
    form: str = ""  # a frame's type and layout. One resampler takes only one form.


def frames_to_chunks(frames: Iterable[av.AudioFrame | float]) -> Iterator[Chunk | float]:
    """Join a codec's short `frames` into chunks. Seconds of silence between them are passed on."""
    fifo = av.AudioFifo()
    for frame in frames:
        if isinstance(frame, float):
            yield from _drain(fifo)
            yield frame
            continue
        frame.pts = None  # or the queue would check it
        try:
            fifo.write(frame)
        except ValueError:  # the rate, type or channels have changed
            yield from _drain(fifo)
            fifo = av.AudioFifo()
            fifo.write(frame)
        if fifo.samples >= CHUNK_SAMPLES:
            yield from _drain(fifo)
    yield from _drain(fifo)


def _drain(fifo: av.AudioFifo) -> Iterator[Chunk]:
    frame = fifo.read()
    if frame is not None:
        yield Chunk(frame.sample_rate, frame, f"{frame.format.name} {frame.layout.name}")


def to_blocks(chunks: Iterable[Chunk | float], rate: int, size: int) -> Iterator[np.ndarray]:
    """Convert a recording to the blocks that every model takes.

    Args:
        chunks: Its samples, and seconds of silence between them.
        rate: The sample rate to convert to, in Hz.
        size: The samples in each block but the last.

    Yields:
        Float32 arrays of shape (channels, n), in the one or two channels that the sound starts with.

    Raises:
        SonoformError: If the recording is empty, too long, or at a rate outside the limits.
    """
    total = 0
    for block in _in_blocks(_convert(chunks, rate, size), size):
        total += block.shape[1]
        if total > (MAX_SECONDS + 1) * rate:
            raise SonoformError(TOO_LONG)
        yield block
    if total == 0:
        raise SonoformError("it holds no audio samples, or too few to analyse")


def _convert(chunks: Iterable[Chunk | float], rate: int, size: int) -> Iterator[np.ndarray]:
    """Each run of samples is converted alone, so that no filter or offset reaches into a silence."""
    converter = _Converter(rate)
    silence = 0.0  # seconds that are due. At the start they wait for the number of channels.
    for source, run in groupby(chunks, _source_of):
        if source is None:
            silence += sum(seconds for seconds in run if isinstance(seconds, float))
            continue
        sound = converter.resample(chunk for chunk in run if isinstance(chunk, Chunk))
        for block in remove_dc_offset(_in_blocks(sound, size), rate):
            yield from _zeros(converter.channels, round(silence * rate), size)
            silence = 0.0
            yield block
    if converter.channels:
        yield from _zeros(converter.channels, round(silence * rate), size)


def _source_of(chunk: Chunk | float) -> tuple[int, str] | None:
    return (chunk.rate, chunk.form) if isinstance(chunk, Chunk) else None


def _zeros(channels: int, length: int, size: int) -> Iterator[np.ndarray]:
    for start in range(0, length, size):
        yield np.zeros((channels, min(size, length - start)), np.float32)


class _Converter:
    """Resamples to one rate, and to the one or two channels of the first samples that it sees."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.channels = 0

    def resample(self, chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
        # Extra threads would hang a forked process.
        resampler = av.AudioResampler("fltp", rate=self.rate, threads=1)
        try:
            for frame in chain(map(self._to_frame, chunks), [None]):  # None flushes
                for resampled in resampler.resample(frame):
                    yield _to_float(resampled.to_ndarray())
        finally:
            release_filters(resampler)

    def _to_frame(self, chunk: Chunk) -> av.AudioFrame:
        if chunk.rate not in RATES:
            raise SonoformError(f"a sample rate of {chunk.rate} Hz is outside {RATES[0]} to {RATES[-1]} Hz")
        samples = chunk.samples
        if isinstance(samples, av.AudioFrame):
            channels = samples.layout.nb_channels
            self.channels = self.channels or min(channels, 2)
            if channels == self.channels and samples.format.name not in _UNCHECKED_FORMATS:
                return samples  # nearly every file: FFmpeg converts it faster than NumPy would
            if samples.format.is_planar:
                samples = samples.to_ndarray()
            else:
                samples = samples.to_ndarray().reshape(-1, channels).T
        self.channels = self.channels or min(len(samples), 2)
        samples = _to_channels(_to_float(samples), self.channels)
        frame = av.AudioFrame.from_ndarray(samples, "fltp", LAYOUTS[self.channels])
        frame.sample_rate = chunk.rate
        return frame


def _to_float(samples: np.ndarray) -> np.ndarray:
    """Finite float32 samples with full scale at 1."""
    if samples.dtype.kind in "iu":
        floats = samples.astype(np.float32, order="C")
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
        if samples.dtype.kind == "u":
            floats -= 1
        return floats
    with np.errstate(over="ignore", invalid="ignore"):
        floats = np.ascontiguousarray(samples, np.float32)
        if floats.min() > -LARGEST_SAMPLE and floats.max() < LARGEST_SAMPLE:
            return floats
        return np.where(np.abs(floats) < LARGEST_SAMPLE, floats, np.float32(0))


def _to_channels(samples: np.ndarray, channels: int) -> np.ndarray:
    if len(samples) > 2:  # every layout starts with left and right, and no other channel may be dropped
        samples = (samples[:2] + samples[2:].sum(0)) / np.float32(np.sqrt(len(samples) - 1))
    if len(samples) != channels:
        samples = np.tile(to_mono(samples), (channels, 1))
    return samples


def _in_blocks(arrays: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Cut and join arrays of shape (channels, n) into blocks of `size` samples, and a shorter last one."""
    pending: list[np.ndarray] = []
    room = size
    for array in arrays:
        while array.shape[1] >= room:
            yield np.hstack([*pending, array[:, :room]])
            array = array[:, room:]
            pending = []
            room = size
        pending.append(array)
        room -= array.shape[1]
    if room < size:
        yield np.hstack(pending)


def to_mono(block: np.ndarray) -> np.ndarray:
    """Mix (1 or 2 channels, n) down to (n,). Channels in opposite phase add up instead of cancelling."""
    if len(block) == 1:
        return block[0]
    left, right = block
    if _dot(left, right) < OPPOSITE_PHASE * (_dot(left, left) * _dot(right, right)) ** 0.5:
        mono = left - right
    else:
        mono = left + right
    mono *= 0.5
    return mono


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.einsum("i,i", first, second))  # `@` would wake BLAS's threads


def remove_dc_offset(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Centre each channel of a recording on zero, if it has a DC offset.

    An offset is inaudible, but hides quiet sounds from the models. A high-pass filter would change every
    recording. This subtracts a constant, and only where there is a clear one.

    Args:
        blocks: Float32 samples of shape (channels, n), some seconds each. They are changed in place.
        rate: Their sample rate in Hz.

    Yields:
        The same blocks.
    """
    frame = round(FRAME_SECONDS * rate)
    offsets: dict[int, float] = {}  # of the channels in which one has been found
    for block in blocks:
        for channel, samples in enumerate(block):
            if len(samples) >= MIN_FRAMES * frame:
                frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
                if channel in offsets or _has_offset(frames):  # stopping again would cause a step
                    offsets[channel] = float(np.median(frames.mean(axis=1)))
            if channel in offsets:
                _subtract(samples, offsets[channel])
        yield block


def _has_offset(frames: np.ndarray) -> bool:
    means = frames.mean(axis=1)
    offset = np.median(means)
    variation = np.median(np.abs(means - offset))
    if abs(offset) <= STEADINESS * variation:
        return False
    background = np.percentile(frames.std(axis=1), QUIET_PERCENTILE)
    return bool(abs(offset) > max(SHARE_OF_BACKGROUND * background, SHARE_OF_LEVEL * frames.std()))


def _subtract(samples: np.ndarray, offset: float) -> None:
    is_zero = np.pad(samples == 0, 1, constant_values=True)
    is_silence = is_zero[:-2] & is_zero[1:-1] & is_zero[2:]  # digital silence must stay at zero
    samples -= offset
    samples[is_silence | (np.abs(samples) < RESIDUE * abs(offset))] = 0
