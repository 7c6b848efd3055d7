"""Parsing a search query: tokens for sounds and linking words, then a `Query`. See docs/search.md."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import takewhile
from pathlib import PurePath

from sonoform.captions import UNKNOWN
from sonoform.captions.search.lexicon import HIRAGANA, Lexicon, Units, stems_of, units_of
from sonoform.captions.text.vocabulary import Vocabulary
from sonoform.errors import SonoformError, some_of


class Link(Enum):
    """The role of a linking word in a query."""

    THEN = auto()
    BEFORE = auto()
    AFTER = auto()
    ALSO = auto()
    OR = auto()
    WHILE = auto()
    AND = auto()
    COMMA = auto()
    NOT = auto()
    WITHOUT = auto()
    # These follow the sound that they are about.
    NOT_THAT = auto()
    WITHOUT_THAT = auto()
    IN_TURN = auto()


@dataclass(frozen=True)
class Sounds:
    """Any event with one of `labels`, on `side` if that is "left" or "right".

    `left_out` has the words for it that were not used. If they were all, there are no labels.
    """

    labels: frozenset[str]
    side: str | None = None
    left_out: tuple[str, ...] = field(default=(), compare=False)


def _phrases(text: str) -> list[Units]:
    return [units_of(item) for item in text.split("|")]


LINK_WORDS = {
    Link.THEN: "then|followed by|after that|afterwards|next|later|->|後|あと|その後|そのあと|次に|続いて"
    "|そして|それから|てから|でから",
    Link.BEFORE: "before",
    Link.AFTER: "after|following|前",
    Link.ALSO: ";|.|also|また",
    Link.OR: "or|nor|/|か|や|または|又は|もしくは|あるいは",
    Link.WHILE: "while|whilst|with|during|when|in|over|under|amid|at the same time as|at the same time"
    "|中|最中|間|その間|同時|一緒|ながら|とき|時に",
    Link.AND: "and|but|plus|&|+|と|かつ|および",
    Link.COMMA: ",",
    Link.NOT: "not|no|neither|never|except|excluding|other than",
    Link.WITHOUT: "without|not while|not during|not with|not in",
    Link.NOT_THAT: "以外|除く|除いて|除いた|ない|かない|なかった|なく|ません",
    Link.WITHOUT_THAT: "なし|無し|抜き|のない|の無い",
    Link.IN_TURN: "in turn|alternately|交互",
}
LINKS = {units: link for link, text in LINK_WORDS.items() for units in _phrases(text)}
SIDES = {
    **dict.fromkeys(_phrases("on the left|from the left|左|左側|左から"), "left"),
    **dict.fromkeys(_phrases("on the right|from the right|右|右側|右から"), "right"),
}
# What follows one of these says where or on what, as in "footsteps on gravel".
PREPOSITIONS = {*_phrases("on|at|by|from|near|against|into|onto|through|across|off|inside|outside")}
# Words that say nothing of which sound is meant. Among them are all that `realize_caption` adds to a clause.
FILLERS = {
    *PREPOSITIONS,
    *_phrases(
        "a|an|the|some|any|either|both|of|is|are|there|sound|sounds|heard|together"
        "|once|twice|times|again|more|another|other|kind|kinds|repeatedly|on and off|throughout"
        "|one|two|three|four|five|six|seven|eight|nine|ten"
        "|first|early on|towards the end|most of the time|in the background|in the distance"
        "|の|が|を|に|は|で|も|音|ます|あります|ところ|が鳴っている|聞こえ|聞こえる|続く|続いています|続いている"
        "|回|再び|さらに|ずっと|断続的|全体を通して|大半の時間、|初めのうち|序盤|終わり近く|ほかにも|種類"
    ),
}
# Words that narrow the choice of class where they can, and are dropped where they cannot.
VAGUE = {
    *_phrases(
        "someone|somebody|something|people|man|woman|noise|noises|making|makes|playing|plays|running|passing"
        "|calling|calls|loud|loudly|quiet|quietly|soft|softly|heavy|light|strong|distant|big|small|little"
        "|誰か|何か|声|鳴|弾|吹|走|演奏|大きな|小さな|激しい|強い|遠く"
    )
}
QUOTED = re.compile('["“”「」]([^"“”「」]*)["“”「」]')


def read_words(text: str, lexicon: Lexicon) -> Iterator[Link | Sounds]:
    """Yield the linking words and the sounds of the query `text`, in order."""
    tokens: list[Units] = []
    quoted: list[frozenset[str]] = []
    for token in _tokenize(text, lexicon):
        if isinstance(token, frozenset):
            quoted.append(token)
        elif token in LINKS:
            yield from _sounds(tokens, quoted, lexicon)
            yield LINKS[token]
            tokens = []
            quoted = []
        else:
            tokens.append(token)
    yield from _sounds(tokens, quoted, lexicon)


def _tokenize(text: str, lexicon: Lexicon) -> Iterator[Units | frozenset[str]]:
    """The query's phrases, taking the longest known one at each point. A label in quotes gives its class."""
    known = lexicon.phrases | LINKS.keys() | SIDES.keys() | FILLERS | VAGUE
    longest = max(len(units) for units in known)
    for position, part in enumerate(QUOTED.split(text)):
        units = units_of(part)
        is_quoted = position % 2 == 1
        if is_quoted and (labels := lexicon.named(units)):
            yield labels
            continue
        start = 0
        while start < len(units):
            ends = range(min(start + longest, len(units)), start, -1)
            end = next((end for end in ends if units[start:end] in known), start + 1)
            yield units[start:end]
            start = end


def _sounds(tokens: list[Units], quoted: list[frozenset[str]], lexicon: Lexicon) -> Iterator[Sounds]:
    """What the tokens between two links mean. It is nothing if they are all fillers."""
    side = next((SIDES[token] for token in tokens if token in SIDES), None)
    tokens = [token for token in tokens if token not in SIDES]
    named = lexicon.named(tuple(unit for token in tokens for unit in token))
    content = [token for token in tokens if token not in FILLERS and not _is_count(token, lexicon)]
    if len(quoted) > 1 or (quoted and content):
        raise SonoformError('put "and", "or" or "then" between a quoted name and the words beside it')
    if quoted:
        yield Sounds(quoted[0], side)
    elif named:
        yield Sounds(lexicon.meant(tokens), side)
    elif content:
        yield replace(_known_sounds(content, tokens, lexicon), side=side)


def _is_count(token: Units, lexicon: Lexicon) -> bool:
    return "".join(token).isdigit() and token not in lexicon.phrases


def _known_sounds(content: list[Units], tokens: list[Units], lexicon: Lexicon) -> Sounds:
    """What as many of some words as possible mean together. `content` is the `tokens` that are no fillers."""
    if ("(",) in tokens or (")",) in tokens:
        raise SonoformError('a query has no brackets: "or" binds first, then "and", then "then"')
    words = [token for token in content if not re.fullmatch(f"[{HIRAGANA}]", "".join(token))]
    definite = [token for token in words if token not in VAGUE]
    if not definite:  # "noise" alone must not find the class that is also called "traffic noise"
        labels = lexicon.called(words[-1]) if words else frozenset()
        return Sounds(labels, left_out=() if labels else (_text(content),))
    if labels := lexicon.meant(words):
        return Sounds(labels)

    # The last word before any preposition usually says what happens: "a baby laughing on a train".
    start = tokens.index(definite[0])
    before_preposition = list(takewhile(lambda token: token not in PREPOSITIONS, tokens[start:]))
    by_importance = sorted(definite, key=before_preposition.__contains__)[::-1]
    used: list[Units] = []
    for token in by_importance:
        attempt = [word for word in definite if word in (*used, token)]
        if lexicon.meant(attempt):
            used = attempt
    if not used:
        return Sounds(frozenset(), left_out=(_text(content),))
    return Sounds(lexicon.meant(used), left_out=tuple(_text([x]) for x in definite if x not in used))


def _text(tokens: list[Units]) -> str:
    spaced = " ".join(unit for token in tokens for unit in token)
    return re.sub(r"(?<![ -~]) (?![ -~])", "", spaced)  # Japanese has no spaces


MAX_TOGETHER = 6
MAX_LISTED = 20  # labels in a reading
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
        left_out: The query's words that mean no class, or none that fits the words beside them.
        name_stems: For a query of one sound, the stems of its words, which a file's name may have too.
    """

    sequences: tuple[tuple[Step, ...], ...]
    absent: tuple[Sounds, ...] = ()
    left_out: tuple[str, ...] = field(default=(), compare=False)
    name_stems: frozenset[str] = field(default=frozenset(), compare=False)

    def is_in_name(self, path: str | None) -> bool:
        """Whether the name of the file at `path` has every word of the query."""
        return bool(self.name_stems and path and self.name_stems <= stems_of(PurePath(path).stem))

    @property
    def reading(self) -> str:
        """One line that says how the query was read: "dog, then any of rain, sea_waves, stream"."""
        sequences = [", then ".join(_describe_step(step) for step in steps) for steps in self.sequences]
        wanted = "; also, anywhere in the recording, ".join(sequences)
        if not self.absent:
            return wanted or "file names only"
        recording = f"a recording without {' or '.join(_describe_sounds(sounds) for sounds in self.absent)}"
        return f"{wanted}, in {recording}" if wanted else recording


@dataclass
class _Term:
    """Sounds as the query names them, with their link to the term before and any NOT or WITHOUT."""

    link: Link
    sounds: Sounds
    negation: Link | None


def parse_query(
    text: str, labels: Iterable[str], vocabulary: Vocabulary | None = None, paths: Iterable[str] = ()
) -> Query:
    """Read a query such as "a puppy barking during rain, then a door".

    Args:
        text: The query, in English or Japanese.
        labels: The labels that events may have. "unknown" is always one.
        vocabulary: The model's words. Labels that it lacks, or all if it is None, get the package's.
        paths: The files to be searched, whose names may have a word that means no class.

    Raises:
        SonoformError: If the query is malformed, or if it means none of `labels` and is in no file's name.
    """
    lexicon = Lexicon(dict.fromkeys([*labels, UNKNOWN]), vocabulary or Vocabulary({}))
    whole = units_of(text)
    if lexicon.named(whole):  # a label may itself be "then" or "no"
        return Query(((Step((Sounds(lexicon.meant([whole])),)),),), name_stems=stems_of(text))

    text = text.rstrip("?! \N{FULLWIDTH QUESTION MARK}")
    words = list(read_words(text, lexicon))
    terms = _terms(words)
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
    left_out = tuple(word for term in terms for word in term.sounds.left_out)
    query = Query(tuple(sequences), tuple(absent), left_out, _name_stems(text, words))

    asks_for_sounds = any(term.negation is None for term in terms)
    is_understood = query.sequences if asks_for_sounds else query.absent
    if not is_understood and not any(map(query.is_in_name, paths)):
        nearest = ", ".join(lexicon.nearest(units_of(left_out[0])))
        raise SonoformError(f"no sound is called {left_out[0]!r}; the nearest class names are {nearest}")
    return query


def _name_stems(text: str, words: Sequence[Link | Sounds]) -> frozenset[str]:
    """The stems that a file's name must have to match. A name cannot show an order, an absence or a side."""
    sounds = [word for word in words if isinstance(word, Sounds)]
    is_plain = all(word in (Link.WHILE, Link.AND) for word in words if isinstance(word, Link))
    if not is_plain or sum(bool(x.labels) for x in sounds) > 1 or any(x.side for x in sounds):
        return frozenset()
    small_words = {
        unit for units in (*FILLERS, *LINKS) if len(units) == 1 for unit in units if unit.isascii()
    }
    return stems_of(" ".join(unit for unit in text.casefold().split() if unit not in small_words))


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
    return Sounds(first.labels | second.labels, first.side or second.side, first.left_out + second.left_out)


def _split(terms: Sequence[_Term], *links: Link) -> list[list[_Term]]:
    groups: list[list[_Term]] = []
    for term in terms:
        if not groups or term.link in links:
            groups.append([])
        groups[-1].append(term)
    return groups


def _step(terms: Sequence[_Term]) -> tuple[Step, list[Sounds]]:
    """The step that some terms ask for, and the sounds that they want nowhere in the recording."""
    terms = [term for term in terms if term.sounds.labels]
    # "Thunder and lightning" names one sound twice.
    together = list(dict.fromkeys(term.sounds for term in terms if term.negation is None))
    if len(together) > MAX_TOGETHER:
        raise SonoformError(f"a query can ask for at most {MAX_TOGETHER} sounds at once")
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


def _describe_step(step: Step) -> str:
    text = ", together with ".join(_describe_sounds(sounds) for sounds in step.together)
    for sounds in step.without:
        text += f", not during {_describe_sounds(sounds)}"
    return text


def _describe_sounds(sounds: Sounds) -> str:
    names = [f'"{label}"' if "," in label else label for label in sorted(sounds.labels)]
    text = some_of(names, MAX_LISTED)
    if len(names) > 1:
        text = f"any of {text}"
    return f"{text} on the {sounds.side}" if sounds.side else text
