"""Cutting a query into the sounds that it names and the small words that link them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from sonoform.captions.lexicon import HIRAGANA, Lexicon, Units, units_of
from sonoform.errors import SonoformError


class Link(Enum):
    """What a small word does."""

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
    """Any event with one of `labels`, on `side` if that is "left" or "right"."""

    labels: frozenset[str]
    side: str | None = None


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
# Words that say nothing of which sound is meant. Among them are all that `narrate` adds to a clause.
FILLERS = {
    *_phrases(
        "a|an|the|some|any|either|both|of|on|at|by|is|are|there|sound|sounds|heard|together"
        "|once|twice|times|again|more|another|other|kind|kinds|repeatedly|on and off|throughout"
        "|one|two|three|four|five|six|seven|eight|nine|ten"
        "|first|early on|towards the end|most of the time|in the background|in the distance"
        "|の|が|を|に|は|で|も|音|ます|あります|ところ|が鳴っている|聞こえ|聞こえる|続く|続いています|続いている"
        "|回|再び|さらに|ずっと|断続的|全体を通して|大半の時間、|初めのうち|序盤|終わり近く|ほかにも|種類"
    )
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
    """The links and sounds of a query, in order.

    Args:
        text: The query.
        lexicon: The words for the classes.

    Raises:
        SonoformError: If some words mean no class.
    """
    pieces: list[Units] = []
    quoted: list[frozenset[str]] = []
    for piece in _pieces(text, lexicon):
        if isinstance(piece, frozenset):
            quoted.append(piece)
        elif piece in LINKS:
            yield from _sounds(pieces, quoted, lexicon)
            yield LINKS[piece]
            pieces = []
            quoted = []
        else:
            pieces.append(piece)
    yield from _sounds(pieces, quoted, lexicon)


def _pieces(text: str, lexicon: Lexicon) -> Iterator[Units | frozenset[str]]:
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


def _sounds(pieces: list[Units], quoted: list[frozenset[str]], lexicon: Lexicon) -> Iterator[Sounds]:
    """What the pieces between two links mean. It is nothing if they are all fillers."""
    side = next((SIDES[piece] for piece in pieces if piece in SIDES), None)
    pieces = [piece for piece in pieces if piece not in SIDES]
    named = lexicon.named(tuple(unit for piece in pieces for unit in piece))
    content = [piece for piece in pieces if piece not in FILLERS and not _is_count(piece, lexicon)]
    if len(quoted) > 1 or (quoted and content):
        raise SonoformError('put "and", "or" or "then" between a quoted name and the words beside it')
    if quoted:
        yield Sounds(quoted[0], side)
    elif named:
        yield Sounds(lexicon.meant(pieces), side)
    elif content:
        yield Sounds(_classes(content, pieces, lexicon), side)


def _is_count(piece: Units, lexicon: Lexicon) -> bool:
    return "".join(piece).isdigit() and piece not in lexicon.phrases


def _classes(content: list[Units], pieces: list[Units], lexicon: Lexicon) -> frozenset[str]:
    uninflected = [piece for piece in content if not re.fullmatch(f"[{HIRAGANA}]", "".join(piece))]
    definite = [piece for piece in uninflected if piece not in VAGUE]
    for attempt in (uninflected, definite):
        if attempt and (labels := lexicon.meant(attempt)):
            return labels

    units = tuple(unit for piece in pieces for unit in piece)
    if "(" in units or ")" in units:
        raise SonoformError('a query has no brackets: "or" binds first, then "and", then "then"')
    asked = re.sub(r"(?<![ -~]) (?![ -~])", "", " ".join(units))  # Japanese has no spaces
    nearest = ", ".join(lexicon.nearest(tuple(unit for piece in content for unit in piece)))
    message = f"no sound is called {asked!r}; the nearest class names are {nearest}"
    if len(definite) > 1 and all(lexicon.meant([piece]) for piece in definite):
        message += '; for several sounds, put "and", "or" or "then" between them'
    raise SonoformError(message)
