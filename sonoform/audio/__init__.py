"""Reading and writing audio."""

from sonoform.audio.reading import (
    check_audio,
    read_mono,
    reader_digest,
    source_rate,
    stream_array,
    stream_audio,
)
from sonoform.audio.samples import to_mono
from sonoform.audio.writing import Encoding, encoder, write_audio

__all__ = [
    "Encoding",
    "check_audio",
    "encoder",
    "read_mono",
    "reader_digest",
    "source_rate",
    "stream_array",
    "stream_audio",
    "to_mono",
    "write_audio",
]
