"""Reading and writing audio."""

from sonoform.audio.reading import check_audio, read_mono, source_rate, stream_array, stream_audio, to_mono
from sonoform.audio.writing import encoder

__all__ = ["check_audio", "encoder", "read_mono", "source_rate", "stream_array", "stream_audio", "to_mono"]
