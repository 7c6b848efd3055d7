"""Freeing PyAV's filter graphs at once.

A graph and its filters refer to each other, so PyAV leaves them to the garbage collector. If the process
forks first, as a DataLoader does, the child frees a graph whose threads it lacks, and waits for ever.
"""

import gc

import av
from av.audio.codeccontext import AudioCodecContext
from av.filter import Graph


def release_filters(owner: av.AudioResampler | AudioCodecContext) -> None:
    """Make the graph inside `owner` forget its filters, so that it is freed together with `owner`.

    PyAV has no public way to the graph, and a full collection takes longer than reading a clip does.

    Args:
        owner: A resampler or an encoder that will not be used again.
    """
    for part in gc.get_referents(owner):
        if isinstance(part, av.AudioResampler):
            release_filters(part)
        elif isinstance(part, Graph):
            for filters in gc.get_referents(part):
                if isinstance(filters, dict | list):
                    filters.clear()
