"""What a file's own framing says about its size.

FFmpeg reads a truncated file without complaint, and a header's duration is too often wrong to tell by. The
byte counts that containers carry do tell.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal

_UNKNOWN_SIZES = (range(0x7F000000, 0x80010000), range(0xFFFF0000, 1 << 32))  # left by writers that stream
_LONGEST_OGG_PAGE = 65_307


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _box_ends(file: BinaryIO, size: int) -> Iterator[int]:
    """Where each of an MP4 file's outer boxes ends."""
    end = 0
    while end < size and (head := _read(file, end, 16))[4:8] in (
        b"ftyp",
        b"moov",
        b"moof",
        b"mdat",
        b"free",
        b"wide",
    ):
        length = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        yield (end := end + (length or size - end))


def _matroska_end(head: bytes) -> int:
    if not (segment := re.search(rb"\x18\x53\x80\x67(.{8})", head, re.DOTALL)):
        return 0
    width = 9 - segment[1][0].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(segment[1][:width]) & unknown
    return 0 if length == unknown else segment.start(1) + width + length


def _mp3_end(file: BinaryIO, head: bytes) -> int:
    start = 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(head[6:10])) if head[:3] == b"ID3" else 0
    xing = re.match(
        rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", _read(file, start, 64), re.DOTALL
    )
    return start + int.from_bytes(xing[1]) if xing else 0


def _ogg_is_cut(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def is_truncated(path: Path) -> bool:
    """Whether a WAV, AIFF, MP3, MP4, Matroska or Ogg file stops before its container says that it does."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(128)
        if head[:4] == b"OggS":
            return _ogg_is_cut(_read(file, max(size - _LONGEST_OGG_PAGE, 0), _LONGEST_OGG_PAGE))
        if head[:4] in (b"RIFF", b"FORM"):
            order: Literal["little", "big"] = "little" if head[:4] == b"RIFF" else "big"
            promised = int.from_bytes(head[4:8], order)
            promised *= not any(promised in unknown for unknown in _UNKNOWN_SIZES)
        elif head[:4] == b"RF64":
            promised = int.from_bytes(head[20:28], "little")
        elif head[4:8] == b"ftyp":
            promised = max(_box_ends(file, size))
        elif head[:4] == b"\x1a\x45\xdf\xa3":
            promised = _matroska_end(head)
        else:
            promised = _mp3_end(file, head)
    return promised > 1.005 * size + 64  # writers and tag editors are often a few bytes out


def wav_outruns_header(path: Path) -> bool:
    """Whether samples go on where a WAV header says that they end, as after a recorder has lost power."""
    with path.open("rb") as file:
        head, position = file.read(12), 12
        if head[:4] != b"RIFF" or head[8:] != b"WAVE":
            return False
        while len(chunk := _read(file, position, 8)) == 8:
            length = int.from_bytes(chunk[4:], "little")
            position += 8 + length
            if chunk[:4] == b"data":
                rest = _read(file, position, 4096)
                return len(rest) == 4096 and not re.match(rb"\0?(?:[A-Za-z_][\w ]{3}|ID3)", rest)
            position += length % 2
    return False
