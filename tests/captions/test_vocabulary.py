"""The words for each class: the package's, a user's, and those in a model file."""

import json
import subprocess
import sys
import unicodedata

import pytest

from sonoform.captions.ontology import ontology
from sonoform.captions.search.lexicon import Lexicon, units_of
from sonoform.captions.search.query import parse_query, read_words
from sonoform.captions.text.reference_templates import CLAUSES
from sonoform.captions.text.vocabulary import (
    TEXT_FIELDS,
    Vocabulary,
    find_table,
    name_key,
    package_table,
    read_vocabulary,
)
from sonoform.errors import SonoformError
from sonoform.models.files import model_path, save_model

TAIKO = """\
taiko:
  en: a taiko booms
  ja: 太鼓が 鳴ります
  ja_name: 太鼓の音
  kind: counted
  synonyms: wadaiko, 和太鼓
  broader: drum, festival
festival:
  synonyms: 祭り
"""


@pytest.fixture
def table(tmp_path):
    def write(content, name="words.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def reading(text, vocabulary):
    return parse_query(text, vocabulary.labels, vocabulary).reading


def test_the_package_has_whole_entries_for_its_classes():
    shipped = read_vocabulary(model_path(None, "caption")).labels
    for label in {*shipped, *CLAUSES} - {"unknown"}:
        assert set(TEXT_FIELDS) <= package_table().find(label).fields.keys(), label


def test_the_packages_names_are_distinct_and_its_broader_terms_are_entries():
    entries = package_table().entries
    names = [name_key(name) for entry in entries for name in (entry.name, *entry.fields.get("names", ()))]
    assert {name for name in names if names.count(name) > 1} == set()
    for entry in entries:
        assert all(package_table().find(group) for group in entry.fields.get("broader", ())), entry.name


def test_every_word_of_the_package_finds_its_class():
    vocabulary = Vocabulary.for_labels(entry.name for entry in package_table().entries)
    lexicon = Lexicon(vocabulary.labels, vocabulary)
    missed = []
    for label in vocabulary.labels:
        words = vocabulary[label]
        for text in (words.en, words.ja, words.ja_name, *words.synonyms):
            read = list(read_words(text, lexicon))
            if len(read) != 1 or label not in read[0].labels:
                missed.append((label, text))
    assert missed == []


@pytest.mark.parametrize(
    ("label", "en", "ja_name"),
    [
        ("Dog", "a dog barks", "犬の鳴き声"),
        ("Bark", "a dog barks", "犬の鳴き声"),
        ("犬", "a dog barks", "犬の鳴き声"),
        (unicodedata.normalize("NFD", "ピアノ"), "a piano plays", "ピアノの音"),
        ("Chirp, tweet", "birds chirp", "小鳥のさえずり"),
        ("Church bell", "church bells ring", "教会の鐘の音"),
        ("Chicken, rooster", "a chicken calls", "ニワトリの鳴き声"),
        ("Mouse", "Mouse is heard", "「Mouse」の音"),
        ("Chuckle, chortle", "someone laughs", "笑い声"),
        ("Zing, zap", '"Zing, zap" is heard', "「Zing, zap」の音"),
        ("my_alarm", "my alarm is heard", "「my alarm」の音"),
        ("太鼓", "太鼓 is heard", "太鼓の音"),
        ("換気扇の音", "換気扇の音 is heard", "換気扇の音"),
    ],
)
def test_a_label_gets_the_packages_words_or_a_default(label, en, ja_name):
    words = Vocabulary.for_labels([label])[label]
    assert (words.en, words.ja_name) == (en, ja_name)


def test_a_label_without_an_entry_is_found_by_its_words():
    vocabulary = Vocabulary.for_labels(
        ["Music", "Rock music", "my alarm", "Wind", "Wind chime", "Bark", "Dog"]
    )
    assert reading("音楽", vocabulary) == "any of Music, Rock music"
    assert (
        reading("アラーム then wind then puppy", vocabulary) == "my alarm, then Wind, then any of Bark, Dog"
    )


def test_a_label_that_the_model_lacks_can_be_searched_for():
    query = parse_query("kitten then kettle", ["dog", "cat", "kettle"], Vocabulary.for_labels(["dog"]))
    assert query.reading == "cat, then kettle"


def test_a_users_table_words_a_new_class(table, tmp_path):
    assert find_table(tmp_path) is None
    table(TAIKO)
    vocabulary = Vocabulary.for_labels(["Taiko", "dog"], find_table(tmp_path))
    assert (vocabulary["Taiko"].en, vocabulary["Taiko"].ja) == ("a taiko booms", "太鼓が 鳴ります")
    for text in "wadaiko", "和太鼓", "太鼓", "percussion", "楽器", "祭り":
        assert reading(text, vocabulary) == "Taiko"


def test_later_wording_wins_and_synonyms_add_up(table):
    first = table("dog:\n  en: Rex barks\n  synonyms: Rex\n", "first.yaml")
    words = Vocabulary.for_labels(["dog"], first, table("dog:\n  en: Pochi barks\n"))["dog"]
    assert (words.en, words.ja) == ("Pochi barks", "犬が 吠えます")
    assert {"Rex", "puppy"} <= set(words.synonyms)


def test_an_extended_model_keeps_its_words(table):
    base = Vocabulary.for_labels(["taiko"], table(TAIKO))
    extended = Vocabulary.for_labels(["taiko", "cat"], None, base=base)
    assert extended["taiko"] == base["taiko"]
    assert extended["cat"].en == "a cat meows"


@pytest.mark.parametrize(
    "content",
    [
        TAIKO.encode("utf-8-sig"),
        TAIKO.encode("utf-16"),
        TAIKO.replace("\n", "\r\n"),
        TAIKO.replace("en: a taiko booms", "EN: A taiko booms.").replace("counted", "Counted"),
        TAIKO.replace("wadaiko, 和太鼓", "[wadaiko, 和太鼓]").replace("drum, ", "drum、"),
        TAIKO.replace("が 鳴ります", "が\u3000鳴ります。"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, content):
    expected = Vocabulary.for_labels(["taiko"], table(TAIKO))
    assert Vocabulary.for_labels(["taiko"], table(content)).to_json() == expected.to_json()


def test_names_stay_text(table):
    vocabulary = Vocabulary.for_labels(
        ["no", "007"], table("no:\n  synonyms: off\n007:\n  en: Bond speaks\n")
    )
    assert "off" in vocabulary["no"].synonyms
    assert vocabulary["007"].en == "Bond speaks"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TAIKO.replace("  kind", "\tkind"), "line 5: not valid YAML"),
        (TAIKO.replace("synonyms: wad", "synonym: wad"), "line 6: there is no field 'synonym'"),
        (TAIKO.replace("counted", "loud"), "line 5: kind is counted or steady"),
        (TAIKO.replace("鳴ります", "鳴る"), "line 3: ja must end in ます"),
        (TAIKO.replace("a taiko booms", "[a, b]"), "line 2: expected plain text"),
        (TAIKO.replace("taiko:", "tiako:"), "line 1: 'tiako' is neither a class nor"),
        (TAIKO + "Taiko:\n  en: a drum\n", "line 10: 'Taiko' is given twice"),
        ("taiko: a taiko booms\n", "line 1: expected indented fields"),
        ("- taiko\n", "line 1: expected a class name"),
        (TAIKO.encode("shift_jis"), "save it as UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(table, content, message):
    with pytest.raises(SonoformError, match=message):
        Vocabulary.for_labels(["taiko"], table(content))


def test_a_model_file_holds_its_words_and_a_search_imports_nothing_slow(table, tmp_path):
    vocabulary = Vocabulary.for_labels(["taiko", "dog"], table(TAIKO))
    assert json.loads(json.dumps(vocabulary.to_json())) == vocabulary.to_json()
    path = tmp_path / "model.safetensors"
    save_model(path, "caption", {}, {"labels": vocabulary.labels, "classes": vocabulary.to_json()})
    assert read_vocabulary(path).to_json() == vocabulary.to_json()
    code = f"""
import pathlib, sys
from sonoform.captions.search import matching as search
from sonoform.captions.search.query import parse_query
from sonoform.captions.text import vocabulary
words = vocabulary.read_vocabulary(pathlib.Path({str(path)!r}))
assert parse_query("wadaiko then unknown", words.labels, words).reading == "taiko, then unknown"
assert not {{"torch", "numpy", "yaml"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_model_without_words_gets_the_packages(tmp_path):
    save_model(tmp_path / "model.safetensors", "caption", {}, {"labels": ["dog", "kettle"]})
    expected = Vocabulary.for_labels(["dog", "kettle"])
    assert read_vocabulary(tmp_path / "model.safetensors").to_json() == expected.to_json()


def test_other_models_and_damaged_words_are_refused():
    with pytest.raises(SonoformError, match="not a model for `sonoform caption`"):
        read_vocabulary(model_path(None, "sections"))
    with pytest.raises(SonoformError, match="damaged"):
        Vocabulary.from_json(["dog"], {"dog": {"en": "a dog barks"}})


def test_every_class_of_the_ontology_has_wording_and_is_found_by_its_parent():
    parents, from_audioset = ontology()
    labels = sorted({*parents, *parents.values(), *from_audioset.values()})
    assert [
        label for label in labels if {"en", "ja", "ja_name"} - set(package_table().find(label).fields)
    ] == []
    lexicon = Lexicon(labels, Vocabulary({}))
    assert [
        child for child, parent in parents.items() if child not in lexicon.meant([units_of(parent)])
    ] == []
    assert Vocabulary({})["Yip"].en == "a dog barks"
