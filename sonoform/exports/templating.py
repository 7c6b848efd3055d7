"""What the page, the index and a notebook's view share: the templates, and the word tables for search.

Whatever is put into a template is escaped. The word tables come from the command line's `Lexicon`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import jinja2

from sonoform.captions import UNKNOWN
from sonoform.captions.search.lexicon import Lexicon
from sonoform.captions.search.query import FILLERS, LINKS, VAGUE, Link
from sonoform.captions.text.vocabulary import Vocabulary, Words, read_vocabulary
from sonoform.errors import printable
from sonoform.exports import timeline
from sonoform.exports.timeline import JAPANESE_SECTIONS
from sonoform.files import pure_path
from sonoform.models.files import model_path, read_description
from sonoform.results import spans_of
from sonoform.results.serialization import Json

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("sonoform.exports", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
templates.filters.update(
    file_name=lambda path: pure_path(path).name,
    readable=lambda label: label.replace("_", " "),
    clock=timeline.clock,
    printable=printable,
    lanes=timeline.assign_lanes,
    colours=timeline.label_colours,
)
templates.globals.update(
    ink=timeline.INK,
    shortest=timeline.SHORTEST_SECONDS,
    spans_of=spans_of,
    tempo_text=timeline.tempo_text,
)
# This also replaces Jinja's default of sorting the keys.
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


# A page's filter requires every word of a query, so it ignores the linking words that only mean "and".
PLAIN_LINKS = (Link.AND, Link.WHILE, Link.THEN)


@cache
def shipped_vocabulary(task: str) -> Vocabulary:
    """The labels of the shipped model for `task`, with their words."""
    path = model_path(None, task)
    if task == "sections":
        return _section_vocabulary(read_description(path)["labels"])
    vocabulary = read_vocabulary(path)
    return Vocabulary({label: vocabulary[label] for label in (*vocabulary.labels, UNKNOWN)})


def _section_vocabulary(labels: Iterable[str]) -> Vocabulary:
    return Vocabulary(
        {label: Words(label, "", JAPANESE_SECTIONS.get(label, label), "counted") for label in labels}
    )


def script_vocabulary(labels: Mapping[str, Iterable[str]], words: Json | None) -> Json:
    """What templates/words.js takes.

    Args:
        labels: For each task, the labels that the results have. The shipped model's are added.
        words: The "words" of the results' JSON, if their model has wording of its own.
    """
    tables = []
    for task, used in labels.items():
        shipped = shipped_vocabulary(task)
        own = Vocabulary.from_wording(words if task == "caption" else None)
        others = sorted(set(used) - {*shipped.labels, *own.labels})
        fallback = _section_vocabulary(others) if task == "sections" else own
        for vocabulary, subset in (shipped, shipped.labels), (own, own.labels), (fallback, others):
            if subset:
                tables.append(_table(tuple((label, vocabulary[label]) for label in subset)))
    small_words = [*FILLERS, *(units for units, link in LINKS.items() if link in PLAIN_LINKS)]
    return {"tables": tables, "fillers": sorted(units[0] for units in small_words if len(units) == 1)}


@lru_cache(maxsize=32)
def _table(classes: tuple[tuple[str, Words], ...]) -> Json:
    """The labels of `classes`, and entries: the words for one set of labels, then those labels' indices."""
    indices = {label: index for index, (label, _) in enumerate(classes)}
    lexicon = Lexicon(indices, Vocabulary(dict(classes)))
    spellings = defaultdict[tuple[int, ...], list[str]](list)
    for spelling, labels in sorted(lexicon.table({*FILLERS, *VAGUE, *LINKS}).items()):
        spellings[tuple(sorted(indices[label] for label in labels))].append(spelling)
    entries: list[list[Any]] = [[" ".join(group), *meant] for meant, group in spellings.items()]
    return {"labels": list(indices), "entries": entries}
