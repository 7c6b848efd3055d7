"""The words for each class: its clause in a caption, and the synonyms that find it in a search.

They come from YAML tables, the package's and the user's. docs/own-sounds.md has the format.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonoform.captions import UNKNOWN
from sonoform.captions.ontology import ontology
from sonoform.captions.text.common import words_of
from sonoform.errors import SonoformError
from sonoform.models.files import read_description

if TYPE_CHECKING:  # a search with a model that holds its own words must not wait for yaml
    from yaml import Node

PACKAGE_TABLE = Path(__file__).parents[2] / "configs" / "captioner" / "words" / "sounds.yaml"
TEXT_FIELDS = ("en", "ja", "ja_name", "kind")
LIST_FIELDS = ("names", "synonyms", "broader")
KINDS = ("counted", "steady")
POLITE_ENDING = "ます"
# A clause may come in the middle of a sentence. Any other capital may belong to a name, and stays.
CAPITALISED_OPENING = re.compile(r"(An?|The|Someone|Something|There|My|Our) ")
LIST_SEPARATOR = re.compile("[,;、\N{FULLWIDTH COMMA}]")


@dataclass(frozen=True)
class WordEntry:
    """What one table says of one sound.

    Attributes:
        name: The sound's name, as the table spells it.
        place: The file and line, for messages.
        fields: A string for each of `TEXT_FIELDS` that is given, and a list for each of `LIST_FIELDS`.
    """

    name: str
    place: str
    fields: dict[str, Any]


class WordTable:
    """A file's entries, looked up by any of their names."""

    def __init__(self, entries: list[WordEntry]) -> None:
        self.entries = entries
        self._by_name = {name_key(entry.name): entry for entry in entries}
        for entry in entries:
            for name in entry.fields.get("names", ()):
                self._by_name.setdefault(name_key(name), entry)

    def find(self, name: str) -> WordEntry | None:
        """The entry called `name`, in the singular or the plural, or None."""
        key = name_key(name)
        for spelling in (key, key + "s", key.removesuffix("s")):
            if spelling in self._by_name:
                return self._by_name[spelling]
        return None


def name_key(name: str) -> str:
    """What the spellings of `name` share: "Hi-hat" and "hi_hat" have the same key."""
    # NFKC also joins the accents and voicing marks that macOS splits off in folder names.
    return " ".join(words_of(unicodedata.normalize("NFKC", name)))


@cache
def package_table() -> WordTable:
    """The words that sonoform comes with."""
    return read_word_table(PACKAGE_TABLE)


def read_word_table(path: Path) -> WordTable:
    """Read a YAML table of words. Every value is text: `no` and `808` stay as they are written.

    Raises:
        SonoformError: If it is not such a table. The message has the line.
    """
    import yaml

    try:
        root = yaml.compose(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except OSError as error:
        raise SonoformError(f"{path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f'not valid YAML: {error.problem}; indent with spaces, and write "field: text"'
        raise SonoformError(f"{path}, line {line}: {message}") from error
    except yaml.YAMLError as error:
        raise SonoformError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    if root is None:
        return WordTable([])
    sounds = _pairs(root, path, 'expected a class name and a colon, such as "dog:"')
    return WordTable([WordEntry(name, place, _read_fields(node, path)) for name, place, node in sounds])


def _place(node: Node, path: Path) -> str:
    return f"{path}, line {node.start_mark.line + 1}"


def _text(node: Node, path: Path) -> str:
    if not isinstance(node.value, str):
        raise SonoformError(f"{_place(node, path)}: expected plain text")
    return " ".join(node.value.split())


def _pairs(node: Node, path: Path, expected: str) -> list[tuple[str, str, Node]]:
    """The key, place and value of each item of a mapping. YAML itself lets a repeated key hide the first."""
    if not node.value:
        return []
    if node.id != "mapping":  # type: ignore[attr-defined]
        raise SonoformError(f"{_place(node, path)}: {expected}")
    pairs = {}
    for key_node, value in node.value:
        key = _text(key_node, path)
        place = _place(key_node, path)
        if name_key(key) in pairs:
            raise SonoformError(f"{place}: {key!r} is given twice")
        pairs[name_key(key)] = (key, place, value)
    return list(pairs.values())


def _read_fields(node: Node, path: Path) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    expected = 'expected indented fields under the class name, such as "en: a dog barks"'
    for key, place, value in _pairs(node, path, expected):
        field = name_key(key).replace(" ", "_")
        if field in LIST_FIELDS:
            fields[field] = _read_list(value, path)
        elif field not in TEXT_FIELDS:
            known = ", ".join(TEXT_FIELDS + LIST_FIELDS)
            raise SonoformError(f"{place}: there is no field {key!r}; the fields are {known}")
        elif text := _text(value, path).rstrip(".。"):
            fields[field] = _checked(field, text, place)
    return fields


def _read_list(node: Node, path: Path) -> list[str]:
    """The items of a YAML list, or of text with commas."""
    nodes = node.value if node.id == "sequence" else [node]  # type: ignore[attr-defined]
    items = [item.strip() for child in nodes for item in LIST_SEPARATOR.split(_text(child, path))]
    return [item for item in items if item]


def _checked(field: str, text: str, place: str) -> str:
    """A field's text as sentences use it."""
    if field == "kind":
        if name_key(text) not in KINDS:
            raise SonoformError(f"{place}: kind is {' or '.join(KINDS)}, not {text!r}")
        return name_key(text)
    if field == "ja" and not text.endswith(POLITE_ENDING):
        raise SonoformError(f'{place}: ja must end in {POLITE_ENDING}, like "犬が 吠えます", unlike {text!r}')
    if field == "en" and CAPITALISED_OPENING.match(text):
        return text[0].lower() + text[1:]
    return text


TABLE_NAMES = ("words.yaml", "words.yml")
# Inside a sentence, a label with these would read as several sounds.
NEEDS_QUOTES = re.compile(r"[,.;]|\b(and|or|then|while|with|without|not|no|before|after)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Words:
    """The words for one class.

    Attributes:
        en: An English clause in the simple present: "a dog barks".
        ja: A Japanese clause that ends in ます. A space after が is where adverbs go: "犬が 吠えます".
        ja_name: The sound as a Japanese noun: "犬の鳴き声".
        kind: "counted" if repeats are counted ("twice"), or "steady" if they come "on and off".
        synonyms: Other words for the class, in any language.
        broader: Every word for every group that it is in, however distant: "pet", "animal", "動物".
    """

    en: str
    ja: str
    ja_name: str
    kind: str
    synonyms: tuple[str, ...] = ()
    broader: tuple[str, ...] = ()


UNKNOWN_WORDS = Words(
    en="an unknown sound is heard",
    ja="不明な音が 聞こえます",
    ja_name="不明な音",
    kind="counted",
    synonyms=("noise", "unidentified", "unrecognised", "unrecognized", "不明"),
)


class Vocabulary:
    """The words for each class of a model. Indexing by any other label gives the package's words for it."""

    def __init__(self, words: Mapping[str, Words]) -> None:
        self._words = dict(words)

    @property
    def labels(self) -> list[str]:
        """The classes, in the model's order."""
        return list(self._words)

    def __getitem__(self, label: str) -> Words:
        if label in self._words:
            return self._words[label]
        return _look_up(label, [] if label == UNKNOWN else [package_table()])

    @classmethod
    def for_labels(
        cls, labels: Iterable[str], *tables: Path | None, base: Vocabulary | None = None
    ) -> Vocabulary:
        """Gather the words for a new model's classes.

        Args:
            labels: The classes. One that no table knows "is heard".
            *tables: Users' tables, read after the package's. Later wording replaces earlier wording, and
                synonyms and broader terms add up. None is skipped, so `find_table(root)` can be passed.
            base: The vocabulary of a model that is being extended, whose classes keep their words unless
                `tables` change them.

        Raises:
            SonoformError: If a table cannot be read, or has an entry for something that is not a class.
        """
        labels = list(labels)
        own_tables = [read_word_table(Path(path)) for path in tables if path is not None]
        all_tables = [package_table(), *own_tables]
        for table in own_tables:
            _check_entries_are_used(table, labels, all_tables)
        inherited = base._words if base else {}
        return cls({label: _look_up(label, all_tables, inherited.get(label)) for label in labels})

    def to_json(self) -> dict[str, dict[str, Any]]:
        """Each label's words as plain values, for "classes" in a model file's description."""
        return {
            label: asdict(words) | {"synonyms": list(words.synonyms), "broader": list(words.broader)}
            for label, words in self._words.items()
        }

    @classmethod
    def from_json(cls, labels: Iterable[str], data: Mapping[str, Any] | None) -> Vocabulary:
        """The inverse of `to_json`.

        Args:
            labels: The model's classes. Any that `data` lacks gets the package's words.
            data: What `to_json` gave, or None for a model that holds no words.

        Raises:
            SonoformError: If `data` is not such a value.
        """
        try:
            stored = cls({label: _words_from_json(fields) for label, fields in (data or {}).items()})
        except (AttributeError, KeyError, TypeError) as error:
            raise SonoformError("the words for this model's classes are damaged") from error
        return cls({label: stored[label] for label in labels})

    def own_wording(self) -> dict[str, dict[str, str]]:
        """The wording of each class that differs from the package's, for "words" in a result's JSON."""
        package = Vocabulary({})
        wordings = {label: _wording(words) for label, words in self._words.items()}
        return {label: own for label, own in wordings.items() if own != _wording(package[label])}

    @classmethod
    def from_wording(cls, data: Any) -> Vocabulary:
        """Rebuild enough of a vocabulary to caption a saved result without its model.

        Args:
            data: What `own_wording` gave. Any other class gets the package's words. A value of another
                shape is passed over, since a user may have a key of their own called "words".
        """
        entries = data.items() if isinstance(data, Mapping) else ()
        return cls({label: Words(**wording) for label, wording in entries if _is_wording(wording)})

    def japanese_name(self, label: str) -> str:
        """The noun for `label`, or the label itself where the noun would only be "the sound of" it."""
        name = self[label].ja_name
        is_made_up = name == _default_ja_name(label) and not package_table().find(label)
        return label if is_made_up else name


def find_table(root: Path) -> Path | None:
    """The table of words beside the class folders in `root`, or None if there is none."""
    for name in TABLE_NAMES:
        if (root / name).is_file():
            return root / name
    return None


def read_vocabulary(model_path: Path) -> Vocabulary:
    """The vocabulary of the caption model at `model_path`, from the file's header alone.

    Raises:
        SonoformError: If the file is not a caption model.
    """
    description = read_description(model_path)
    if description.get("task") != "caption" or "labels" not in description:
        raise SonoformError(f"{model_path}: not a model for `sonoform caption`")
    return Vocabulary.from_json(description["labels"], description.get("classes"))


def _wording(words: Words) -> dict[str, str]:
    return {field: getattr(words, field) for field in TEXT_FIELDS}


def _is_wording(value: object) -> bool:
    if not isinstance(value, Mapping) or set(value) != set(TEXT_FIELDS):
        return False
    return all(isinstance(text, str) and text for text in value.values()) and value["kind"] in KINDS


def _words_from_json(fields: Mapping[str, Any]) -> Words:
    wording = {field: fields[field] for field in TEXT_FIELDS}
    return Words(**wording, synonyms=tuple(fields["synonyms"]), broader=tuple(fields["broader"]))


def _names_in(label: str) -> list[str]:
    """AudioSet joins a class's names with commas: "Waves, surf"."""
    return [name.strip() for name in label.split(",") if name.strip()] or [label]


def _find_entry(label: str, table: WordTable) -> WordEntry | None:
    entry = table.find(label) or table.find(_names_in(label)[0])
    if not entry and table is package_table() and label in ontology().from_audioset:
        return table.find(ontology().from_audioset[label])
    return entry


def _look_up(label: str, tables: Sequence[WordTable], inherited: Words | None = None) -> Words:
    """A label's words from `tables`, the package's first. `inherited` stands in for the package's entry."""
    if label == UNKNOWN:
        return UNKNOWN_WORDS
    wording = {}
    synonyms = _names_in(label) if "," in label else []
    broader = []
    if inherited:
        wording = _wording(inherited)
        synonyms = list(inherited.synonyms)
    elif not _find_entry(label, tables[0]):
        broader = _implied_groups(label, tables)
    for table in tables[1:] if inherited else tables:
        if entry := _find_entry(label, table):
            wording |= {field: entry.fields[field] for field in TEXT_FIELDS if field in entry.fields}
            synonyms += _other_words(entry)
            broader += entry.fields.get("broader", [])
    ja_name = wording.get("ja_name") or _default_ja_name(label)
    return Words(
        en=wording.get("en") or _default_en(label),
        ja=wording.get("ja") or f"{ja_name}が 聞こえます",
        ja_name=ja_name,
        kind=wording.get("kind", "counted"),
        synonyms=_distinct(synonyms),
        broader=_distinct([*(inherited.broader if inherited else ()), *_expand_groups(broader, tables)]),
    )


def _other_words(entry: WordEntry) -> list[str]:
    return [entry.name.replace("_", " "), *entry.fields.get("names", []), *entry.fields.get("synonyms", [])]


def _implied_groups(label: str, tables: Sequence[WordTable]) -> list[str]:
    """The known sounds that a label ends with: "my alarm" is an alarm, and "Rock music" is music."""
    last_words = [word for name in _names_in(label) for word in re.findall(r"[^\W_]+", name)[-1:]]
    return [word for word in last_words if any(table.find(word) for table in tables)]


def _expand_groups(groups: Sequence[str], tables: Sequence[WordTable]) -> list[str]:
    """Every word for `groups`, and for the groups that they are in."""
    words = []
    waiting = list(groups)
    seen = set()
    while waiting:
        group = waiting.pop(0)
        if name_key(group) in seen:
            continue
        seen.add(name_key(group))
        words.append(group)
        for table in tables:
            if entry := table.find(group):
                words += _other_words(entry)
                if "ja_name" in entry.fields:
                    words.append(entry.fields["ja_name"])
                waiting += [entry.name, *entry.fields.get("broader", [])]
    return words


def _distinct(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(words))


def _default_en(label: str) -> str:
    name = " ".join(label.replace("_", " ").split())
    return f'"{name}" is heard' if NEEDS_QUOTES.search(name) else f"{name} is heard"


def _default_ja_name(label: str) -> str:
    name = " ".join(label.replace("_", " ").split())
    if name.endswith(("音", "声")):
        return name
    return f"「{name}」の音" if name.isascii() else f"{name}の音"


def _check_entries_are_used(table: WordTable, labels: Sequence[str], tables: Sequence[WordTable]) -> None:
    """Refuse an entry that nothing would read, since its name is probably mistyped."""
    groups = [group for each in tables for entry in each.entries for group in entry.fields.get("broader", [])]
    used = {entry.name for name in (*labels, *groups) if (entry := _find_entry(name, table))}
    for entry in table.entries:
        if entry.name not in used and not package_table().find(entry.name):
            raise SonoformError(
                f"{entry.place}: {entry.name!r} is neither a class nor a broader term; name it as its folder"
            )
