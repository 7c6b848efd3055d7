"""The label sets, and how annotators' words map onto them."""

import re
import string
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sonoform.results import Span

TEN = (
    "intro",
    "verse A",
    "verse B",
    "verse C",
    "pre-chorus",
    "chorus A",
    "chorus B",
    "bridge A",
    "ending",
    "misc",
)
SEVEN = ("intro", "verse", "chorus", "bridge", "inst", "outro", "silence")
LABEL_SETS = {"seven": SEVEN, "ten": TEN}
SILENCE = "silence"
NON_MUSIC = "non-music"  # in no label set: the voice detector gives it, and not a labeler

# Which voice detector a section model reads. The first does not detect non-music.
DETECTOR_KEY = "voice_detector"  # in a model's description and in a checkpoint; without it, the first
FIRST_DETECTOR = 1
LATEST_DETECTOR = 2

# The label of a word for which the set has no other.
FALLBACKS: dict[tuple[str, ...], str] = {TEN: "misc", SEVEN: "inst"}

# Neither set has a label for non-music. Like silence, it is no part of the song.
_NON_MUSIC_PATTERN = r"^non.?music(al)?$"
_SEVEN_PATTERNS = {  # the first match wins
    "verse": r"verse|pre.?chorus",
    "chorus": r"chorus|refrain",
    "intro": r"intro|fade.?in",
    "bridge": r"bridge|^trans",
    "outro": r"outro|ending|coda|fade.?out",
    "silence": rf"silence|^nothing$|^end$|{_NON_MUSIC_PATTERN}",
    "inst": r"^inst|solo|interlude|^break",
}
# RWC's words that the paper counts as "misc".
_TEN_MISC_PATTERN = rf"(verse|chorus|bridge) [a-z]|post-chorus|nothing|{_NON_MUSIC_PATTERN}"


@dataclass(frozen=True)
class Annotated(Span):
    """A section of a reference annotation. Its `label` is in the label set of the model.

    Attributes:
        word: The label as the annotator wrote it.
        group: The same for sections of the same music.
        is_known: False if `label` is only the set's fallback, for a word that maps onto no label.
    """

    word: str
    group: str
    is_known: bool = True


def plain(label: str) -> str:
    """Return one spelling of `label` for all that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def find_label(word: str, labels: Sequence[str]) -> str | None:
    """Return the label in the set `labels` that an annotator's `word` means, or None if it has none."""
    word = plain(word)
    for label in labels:
        if plain(label) == word:
            return label
    if tuple(labels) == SEVEN:
        for label, pattern in _SEVEN_PATTERNS.items():
            if re.search(pattern, word):
                return label
    if tuple(labels) == TEN and re.fullmatch(_TEN_MISC_PATTERN, word):
        return "misc"
    return None


def relabel(word: str, labels: Sequence[str], sung: bool = True) -> str:
    """Map an annotator's word onto a label set.

    Args:
        word: As it was written.
        labels: The set.
        sung: Whether someone sings in the section. In `SEVEN`, a bridge that is not sung is "inst".

    Returns:
        The word's label, else the set's fallback, else the word itself.
    """
    label = find_label(word, labels) or FALLBACKS.get(tuple(labels), plain(word))
    if tuple(labels) == SEVEN and label == "bridge" and not sung:
        return "inst"
    return label


def marks_non_music(labels: Sequence[str], detector: int) -> bool:
    """Tell whether a model with these `labels`, which reads this voice `detector`, gives `NON_MUSIC` too.

    A model with a user's own labels gives only those: they may well be for talk or for birds.
    """
    return detector != FIRST_DETECTOR and tuple(labels) in FALLBACKS


def lettered(groups: Iterable[object]) -> list[str]:
    """Name each of `groups` A, B, ..., Z, AA, AB, ... in order of first appearance."""
    numbers: dict[object, int] = {}
    return [_letters(numbers.setdefault(group, len(numbers))) for group in groups]


def _letters(number: int) -> str:
    rounds, place = divmod(number, len(string.ascii_uppercase))
    prefix = _letters(rounds - 1) if rounds else ""
    return prefix + string.ascii_uppercase[place]
