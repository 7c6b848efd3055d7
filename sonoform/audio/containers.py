"""The few facts about a file's framing that FFmpeg does not pass on. Whether it plays, FFmpeg decides."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_SIZE_FIELDS = {b"RIFF": slice(4, 8), b"RF64": slice(20, 28), b"riff": slice(16, 24)}  # the last is Wave64
_UNKNOWN_SIZES = (range(0x7F000000, 0x80010000), range(0xFFFF0000, 1 << 32))  # left by writers that stream
_CHUNK_NAME = re.compile(rb"\0?(?:[A-Za-z_][\w ]{3}|ID3)")
_LONGEST_PADDING = 4096  # bytes after a WAV's samples
_OGG_PAGE = b"OggS\0"
_OGG_FIRST_PAGE = b"OggS\0\2"
_OGG_HEADER = 27  # bytes, of which the last counts the segment sizes that follow
_ID3_HEADER = 10
_XING = re.compile(rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](.{4})(.{4})", re.DOTALL)


class Xing(NamedTuple):
    """What an MP3's first frame says about the frames that follow it."""

    position: int  # of that frame in the file
    frames: int
    size: int  # bytes, from `position`


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    """Yield the bytes of the file at `path`, which must not be empty. Only those that are used are read."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def share_present(data: mmap.mmap) -> float:
    """How much of the size that a WAV or Ogg file states is in `data`, from 0 to 1. Other formats give 1."""
    if data[:4] in _SIZE_FIELDS:
        stated = int.from_bytes(data[_SIZE_FIELDS[data[:4]]], "little")
        if stated > len(data) and not any(stated in sizes for sizes in _UNKNOWN_SIZES):
            return len(data) / stated
    if data[: len(_OGG_PAGE)] == _OGG_PAGE:
        last_page = data.rfind(_OGG_PAGE)
        stated = _ogg_page_end(data, last_page)
        if stated > len(data) and last_page > 0:
            return last_page / stated  # no part of a cut page is decoded
    return 1.0


def is_wav(data: mmap.mmap) -> bool:
    """Whether `data` starts as a WAV file does."""
    return data[:4] == b"RIFF" and data[8:12] == b"WAVE"


def wav_outruns_header(data: mmap.mmap) -> bool:
    """Whether samples go on where the WAV header in `data` ends them, as after a recorder has lost power."""
    if not is_wav(data):
        return False
    position = 12
    while position < len(data):
        name = data[position : position + 4]
        size = int.from_bytes(data[position + 4 : position + 8], "little")
        position += 8 + size
        if name == b"data":
            rest = data[position : position + _LONGEST_PADDING]
            return len(rest) == _LONGEST_PADDING and not _CHUNK_NAME.match(rest)
        position += size % 2
    return False


def _ogg_page_end(data: mmap.mmap, page: int) -> int:
    table = page + _OGG_HEADER
    segments = sum(data[table - 1 : table])
    return table + segments + sum(data[table : table + segments])


def ogg_links(data: mmap.mmap) -> list[range]:
    """The byte ranges of the files that were joined to make `data`, or none if it is not a chained Ogg."""
    if data[: len(_OGG_PAGE)] != _OGG_PAGE:
        return []
    starts = [0]
    page = 0
    while True:
        end = _ogg_page_end(data, page)
        page = data.find(_OGG_FIRST_PAGE, end)
        if page < 0:
            break
        if page > end:  # first pages side by side open the tracks of one link
            starts.append(page)
    if len(starts) == 1:
        return []
    return list(map(range, starts, [*starts[1:], len(data)]))


def _id3_size(data: mmap.mmap, position: int) -> int:
    header = data[position : position + _ID3_HEADER]
    if not header.startswith(b"ID3"):
        return 0
    size = 0
    for byte in header[6:]:
        size = size << 7 | byte
    return _ID3_HEADER + size


def find_xing(data: mmap.mmap) -> Xing | None:
    """The Xing header of the MP3 in `data`, if it has one that counts both frames and bytes."""
    position = 0
    while size := _id3_size(data, position):
        position += size
    match = _XING.match(data[position : position + 64])
    if match is None:
        return None
    return Xing(position, frames=int.from_bytes(match[1]), size=int.from_bytes(match[2]))


def tag_bytes(data: mmap.mmap, start: int, end: int) -> int:
    """How many bytes of `data` from `start` to `end` are ID3 or APE tags, as where two files were joined."""
    total = 0
    if data[start : start + 3] == b"TAG":
        total += 128
    if (ape := data.find(b"APETAGEX", start, end)) >= 0:
        total += int.from_bytes(data[ape + 12 : ape + 16], "little")
    if id3 := re.search(rb"ID3[\2-\4]\0", data[start:end]):
        total += _id3_size(data, start + id3.start())
    return min(total, end - start)
