"""The one audio writer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

import av
import numpy as np
from av.audio.stream import AudioStream


@contextmanager
def encoder(file: BinaryIO, rate: int, mp3_bit_rate: int = 0) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends (channels, n) samples to `file`, as 24-bit FLAC or as MP3."""
    with av.open(file, "w", format="mp3" if mp3_bit_rate else "flac") as container:
        stream = cast(AudioStream, container.add_stream("libmp3lame" if mp3_bit_rate else "flac", rate))
        stream.format, stream.bit_rate = ("fltp", mp3_bit_rate) if mp3_bit_rate else ("s32", 0)
        stream.codec_context.options = {"compression_level": "7" if mp3_bit_rate else "5"}
        written = 0

        def write(samples: np.ndarray) -> None:
            nonlocal written
            layout = ("mono", "stereo")[len(samples) - 1]
            if not written:
                stream.layout = layout
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.clip(-1, 1)), "fltp", layout)
            frame.sample_rate, frame.pts = rate, written
            container.mux(stream.encode(frame))
            written += frame.samples

        yield write
        container.mux(stream.encode(None))
