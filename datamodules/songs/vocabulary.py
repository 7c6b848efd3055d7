"""How the words of annotations map onto a model's labels, by the user's own rules or the label set's."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sonoform.datamodules.songs.pairs import Column, Pair, read_pairs
from sonoform.errors import SonoformError, some_of
from sonoform.sections.labels import Annotated, plain

if TYPE_CHECKING:  # it imports torch, which `sonoform score` does without
    from sonoform.datamodules.songs.corpus import Song

WORD_COLUMN = Column("a word", ("word", "from", "raw", "rawlabel", "original", "pattern"))
LABEL_COLUMN = Column("its label", ("label", "to", "class", "mapped"))
WILDCARD = "*"


@dataclass(frozen=True)
class LabelMapping:
    """Rules that come before those of a label set.

    Attributes:
        rules: Each has a word, in which "*" stands for any text, and a label. The first that matches wins.
    """

    rules: Sequence[Pair] = ()

    @classmethod
    def read(cls, path: str | Path | None) -> Self:
        """Read the table of words and labels at `path`. With None there are no rules.

        Raises:
            SonoformError: If a row is not understood, or a word is given two labels.
        """
        if path is None:
            return cls()
        rules = read_pairs(Path(path).expanduser(), WORD_COLUMN, LABEL_COLUMN)
        labels: dict[str, str] = {}
        for rule in rules:
            earlier = labels.setdefault(plain(rule.key), rule.value)
            if plain(earlier) != plain(rule.value):
                raise SonoformError(f"{rule.place}: {rule.key!r} already has the label {earlier!r}")
        return cls(rules)

    def label(self, word: str) -> str:
        """Return the label that the rules give a `word`, or the word itself if none matches."""
        rule = self._rule(word)
        return rule.value if rule else word

    def _rule(self, word: str) -> Pair | None:
        for rule in self.rules:
            pattern = ".*".join(map(re.escape, plain(rule.key).split(WILDCARD)))
            if re.fullmatch(pattern, plain(word)):
                return rule
        return None

    def apply(self, songs: Sequence[Song], labels: Sequence[str]) -> list[Song]:
        """Label anew the sections whose words the rules match.

        Args:
            songs: Of every source.
            labels: The label set.

        Raises:
            SonoformError: If no rule matches any word, or one that does has a label that is not in the set.
        """
        spellings = {plain(label): label for label in labels}
        label_of = {}
        for word in sorted({section.word for song in songs for section in song.sections}):
            if rule := self._rule(word):
                if plain(rule.value) not in spellings:
                    raise SonoformError(
                        f"{rule.place}: {rule.value!r} is not one of the labels {', '.join(labels)}; "
                        "a model with other labels is trained with --data.vocabulary=own"
                    )
                label_of[word] = spellings[plain(rule.value)]
        if self.rules and not label_of:
            raise SonoformError(
                f"{self.rules[0].place}: no annotation has this word, or any other of the file"
            )

        def relabelled(section: Annotated) -> Annotated:
            if section.word not in label_of:
                return section
            return replace(section, label=label_of[section.word], is_known=True)

        return [replace(song, sections=tuple(map(relabelled, song.sections))) for song in songs]


def _sections(songs: Iterable[Song]) -> list[Annotated]:
    return [section for song in songs for section in song.sections]


def own_labels(songs: Iterable[Song], mapping: LabelMapping) -> list[str]:
    """Return the words of `songs`, or what `mapping` makes of them: sorted, in their commonest spelling."""
    spellings = Counter(mapping.label(section.word) for section in _sections(songs))
    commonest: dict[str, str] = {}
    for word, _ in spellings.most_common():
        commonest.setdefault(plain(word), word)
    return sorted(commonest.values())


def label_mapping(songs: Iterable[Song]) -> dict[str, list[str]]:
    """Return, for each label that stands for other words than itself in `songs`, those words."""
    words = defaultdict(set)
    for section in _sections(songs):
        if plain(section.word) != plain(section.label):
            words[section.label].add(plain(section.word))
    return {label: sorted(words[label]) for label in sorted(words)}


def mapping_text(songs: Iterable[Song]) -> str:
    """Put `label_mapping` into a line for each label. It is empty if no word of `songs` is mapped."""
    lines = [f"  {', '.join(words)} -> {label}" for label, words in label_mapping(songs).items()]
    return "\n".join(["Words were mapped to the model's labels:", *lines]) if lines else ""


def unknown_share(songs: Iterable[Song]) -> float:
    """Return the share of the annotated time of `songs` whose words map to no label."""
    sections = _sections(songs)
    unknown = sum(section.end - section.start for section in sections if not section.is_known)
    return unknown / sum(section.end - section.start for section in sections)


def unknown_words(songs: Iterable[Song]) -> str:
    """Name the words of `songs` that map to no label, the commonest first."""
    return _named([section for section in _sections(songs) if not section.is_known])


def _named(sections: Sequence[Annotated]) -> str:
    counts = Counter(section.word for section in sections)
    return some_of([repr(word) for word, _ in counts.most_common()])


def unknown_word_warnings(songs: Sequence[Song], labels: Sequence[str]) -> list[str]:
    """Return a warning if the annotations of `songs` have words that are not among a model's `labels`."""
    if share := unknown_share(songs):
        return [
            f"the model has no label for {unknown_words(songs)}, which cover {share:.0%} of the annotated "
            "time; accuracy leaves that time out"
        ]
    # A model with its own labels has no fallback that could be right by chance.
    if foreign := [section for section in _sections(songs) if section.label not in labels]:
        return [f"the model has no label for {_named(foreign)}; accuracy counts that time as wrong"]
    return []
