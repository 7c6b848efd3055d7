"""Reading and writing audio."""

from sonoform.audio.reading import check_audio, read_mono, source_rate, stream_array, stream_audio, to_mono
from sonoform.audio.writing import Encoding, encoder, write_audio

__all__ = [
    "Encoding",
    "check_audio",
    "encoder",
    "read_mono",
    "source_rate",
    "stream_array",
    "stream_audio",
    "to_mono",
    "write_audio",
]
