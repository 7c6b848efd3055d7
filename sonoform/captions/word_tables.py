"""Reading a table of words: the package's, or one that a user wrote. docs/wording.md has the format."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonoform.captions.sentences import words_of
from sonoform.errors import SonoformError

if TYPE_CHECKING:  # a search with a model that holds its own words must not wait for yaml
    from yaml import Node

PACKAGE_TABLE = Path(__file__).parents[1] / "configs" / "captioner" / "words" / "sounds.yaml"
TEXT_FIELDS = ("en", "ja", "ja_name", "kind")
LIST_FIELDS = ("names", "synonyms", "broader")
KINDS = ("counted", "steady")
POLITE_ENDING = "ます"
# A clause may come in the middle of a sentence. Any other capital may belong to a name, and stays.
CAPITALISED_OPENING = re.compile(r"(An?|The|Someone|Something|There|My|Our) ")
LIST_SEPARATOR = re.compile("[,;、\N{FULLWIDTH COMMA}]")


@dataclass(frozen=True)
class Entry:
    """What one table says of one sound.

    Attributes:
        name: The sound's name, as the table spells it.
        place: The file and line, for messages.
        fields: A string for each of `TEXT_FIELDS` that is given, and a list for each of `LIST_FIELDS`.
    """

    name: str
    place: str
    fields: dict[str, Any]


class Table:
    """A file's entries, looked up by any of their names."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self._by_name = {name_key(entry.name): entry for entry in entries}
        for entry in entries:
            for name in entry.fields.get("names", ()):
                self._by_name.setdefault(name_key(name), entry)

    def find(self, name: str) -> Entry | None:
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
def package_table() -> Table:
    """The words that sonoform comes with."""
    return read_table(PACKAGE_TABLE)


def read_table(path: Path) -> Table:
    """Read a YAML table of words. Every value is text: `no` and `808` stay as they are written.

    Args:
        path: The file.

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
        return Table([])
    sounds = _pairs(root, path, 'expected a class name and a colon, such as "dog:"')
    return Table([Entry(name, place, _read_fields(node, path)) for name, place, node in sounds])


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
