"""Annotations as people save them: a song's sections, or a recording's sound events."""

from sonoform.annotations.events import read_events
from sonoform.annotations.pairing import find_annotated
from sonoform.annotations.sections import read_annotation

__all__ = ["find_annotated", "read_annotation", "read_events"]
