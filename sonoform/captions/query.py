"""The query language of a search. docs/search.md describes it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sonoform.captions.lexicon import Lexicon, units_of
from sonoform.captions.query_words import Link, Sounds, read_words
from sonoform.captions.sentences import UNKNOWN
from sonoform.captions.vocabulary import Vocabulary
from sonoform.errors import SonoformError

MOST_TOGETHER = 6
MOST_LISTED = 20  # labels in a reading
# Of several links in a row, the first in this order counts: ", and then" is "then".
JOINING_LINKS = (Link.THEN, Link.BEFORE, Link.AFTER, Link.ALSO, Link.OR, Link.WHILE, Link.AND, Link.COMMA)


@dataclass(frozen=True)
class Step:
    """A time when all of `together` sound, and none of `without`."""

    together: tuple[Sounds, ...]
    without: tuple[Sounds, ...] = ()


@dataclass(frozen=True)
class Query:
    """What a recording must hold.

    Attributes:
        sequences: Each is some steps that start in this order. Usually there is one.
        absent: Sounds that are nowhere in the recording.
    """

    sequences: tuple[tuple[Step, ...], ...]
    absent: tuple[Sounds, ...] = ()

    @property
    def reading(self) -> str:
        """One line that says how the query was read: "dog, then any of rain, sea_waves, stream"."""
        sequences = [", then ".join(_read_step(step) for step in steps) for steps in self.sequences]
        wanted = "; also, anywhere in the recording, ".join(sequences)
        if not self.absent:
            return wanted
        recording = f"a recording without {' or '.join(_read_sounds(sounds) for sounds in self.absent)}"
        return f"{wanted}, in {recording}" if wanted else recording


@dataclass
class _Term:
    """Sounds as the query names them, with their link to the term before and any NOT or WITHOUT."""

    link: Link
    sounds: Sounds
    negation: Link | None


def parse_query(text: str, labels: Iterable[str], vocabulary: Vocabulary | None = None) -> Query:
    """Read a query such as "a puppy barking during rain, then a door".

    Args:
        text: The query, in English or Japanese.
        labels: The labels that events may have. "unknown" is always one.
        vocabulary: The model's words. Labels that it lacks, or all if it is None, get the package's.

    Raises:
        SonoformError: If the query names no sound, or has a word that means none of `labels`.
    """
    lexicon = Lexicon(dict.fromkeys([*labels, UNKNOWN]), vocabulary or Vocabulary({}))
    whole = units_of(text)
    if lexicon.named(whole):  # a label may itself be "then" or "no"
        return Query(((Step((Sounds(lexicon.meant([whole])),)),),))

    terms = _terms(read_words(text.rstrip("?! \N{FULLWIDTH QUESTION MARK}"), lexicon))
    sequences = []
    absent: list[Sounds] = []
    for sequence in _split(terms, Link.ALSO):
        steps = []
        for run in _split(sequence, Link.THEN, Link.BEFORE, Link.COMMA):
            for group in reversed(_split(run, Link.AFTER)):
                step, nowhere = _step(group)
                absent += nowhere
                if step.together:
                    steps.append(step)
        if steps:
            sequences.append(tuple(steps))
    return Query(tuple(sequences), tuple(absent))


def _terms(words: Iterable[Link | Sounds]) -> list[_Term]:
    """Give each sound its link and negation, and join the alternatives."""
    sounds = []
    gaps: list[set[Link]] = [set()]  # the links before each sound, and after the last
    for word in words:
        if isinstance(word, Link):
            gaps[-1].add(word)
        else:
            sounds.append(word)
            gaps.append(set())
    if not sounds:
        raise SonoformError('the query names no sound; write it like "dog then rain"')
    if gaps[-1] & {Link.NOT, Link.WITHOUT} or gaps[0] & {Link.NOT_THAT, Link.WITHOUT_THAT}:
        raise SonoformError('the query does not say which sound to leave out; write it like "dog not rain"')

    terms: list[_Term] = []
    for link, named, before, after in zip(_joining_links(gaps), sounds, gaps, gaps[1:], strict=False):
        negation = _first_of(before, (Link.WITHOUT, Link.NOT))
        if link is Link.OR and negation:
            raise SonoformError('"or not" cannot be searched for; "not dog or cat" leaves out both')
        if link is Link.OR:
            terms[-1].sounds = _either(terms[-1].sounds, named)
        else:
            terms.append(_Term(link, named, negation))
        if Link.NOT_THAT in after:
            terms[-1].negation = Link.NOT
        if Link.WITHOUT_THAT in after:
            terms[-1].negation = Link.WITHOUT
        if Link.IN_TURN in after:
            terms[-1].link = Link.THEN
    return terms


def _first_of(links: set[Link], choices: Sequence[Link]) -> Link | None:
    return next((link for link in choices if link in links), None)


def _joining_links(gaps: Sequence[set[Link]]) -> list[Link]:
    """The one link that joins each sound to the one before. A bare comma usually means "then"."""
    links = [Link.THEN]
    for gap in gaps[1:-1]:
        link = _first_of(gap, JOINING_LINKS) or Link.WHILE
        if link is Link.COMMA and len(gap) > 1:  # "dog, without rain"
            link = Link.WHILE
        links.append(link)
    for position in reversed(range(len(links) - 1)):  # "dog, cat or cow"
        is_list = links[position + 1] in (Link.OR, Link.AND) and Link.NOT not in gaps[position + 1]
        if links[position] is Link.COMMA and is_list:
            links[position] = links[position + 1]
    if Link.COMMA in links and Link.WHILE in gaps[0]:  # "while rain falls, a dog barks"
        links[links.index(Link.COMMA)] = Link.WHILE
    if Link.COMMA in links and Link.BEFORE in gaps[0]:
        links[links.index(Link.COMMA)] = Link.AFTER
    return links


def _either(first: Sounds, second: Sounds) -> Sounds:
    if first.side and second.side and first.side != second.side:
        raise SonoformError('sounds joined by "or" share one side; search for each side in turn')
    return Sounds(first.labels | second.labels, first.side or second.side)


def _split(terms: Sequence[_Term], *links: Link) -> list[list[_Term]]:
    groups: list[list[_Term]] = []
    for term in terms:
        if not groups or term.link in links:
            groups.append([])
        groups[-1].append(term)
    return groups


def _step(terms: Sequence[_Term]) -> tuple[Step, list[Sounds]]:
    """The step that some terms ask for, and the sounds that they want nowhere in the recording."""
    # "Thunder and lightning" names one sound twice.
    together = list(dict.fromkeys(term.sounds for term in terms if term.negation is None))
    if len(together) > MOST_TOGETHER:
        raise SonoformError(f"a query can ask for at most {MOST_TOGETHER} sounds at once")
    without = []
    nowhere = []
    for term in terms:
        if term.negation is None:
            continue
        narrowed = [_except(sounds, term.sounds) for sounds in together]
        if term.negation is Link.WITHOUT and together:
            without.append(term.sounds)
        elif narrowed == together:
            nowhere.append(term.sounds)
        together = narrowed
    return Step(tuple(together), tuple(without)), nowhere


def _except(group: Sounds, members: Sounds) -> Sounds:
    """`group` less `members`, if they are some of it: "animal not dog" is any other animal."""
    if members.labels < group.labels and members.side is None:
        return replace(group, labels=group.labels - members.labels)
    return group


def _read_step(step: Step) -> str:
    text = ", together with ".join(_read_sounds(sounds) for sounds in step.together)
    for sounds in step.without:
        text += f", not during {_read_sounds(sounds)}"
    return text


def _read_sounds(sounds: Sounds) -> str:
    names = [f'"{label}"' if "," in label else label for label in sorted(sounds.labels)]
    text = ", ".join(names[:MOST_LISTED])
    if len(names) > MOST_LISTED:
        text += f" and {len(names) - MOST_LISTED} more"
    if len(names) > 1:
        text = f"any of {text}"
    return f"{text} on the {sounds.side}" if sounds.side else text
