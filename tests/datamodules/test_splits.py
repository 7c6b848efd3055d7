"""Folds, split files and label mappings."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoform.datamodules.songs.datamodule import SongData
from sonoform.datamodules.songs.sources.demo import read_demo
from sonoform.datamodules.songs.splits import assign_folds, read_split_file
from sonoform.errors import SonoformError
from sonoform.sections.labels import TEN

DEMO = read_demo(100, TEN)


def numbers(songs):
    return [int(song.id.removeprefix("demo-")) for song in songs]


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write


def test_the_default_folds_stay_what_they_are():
    train, validation, test = assign_folds(DEMO).split(3)
    assert (len(train), numbers(validation), numbers(test)) == (
        80,
        [*range(4, 100, 10)],
        [*range(3, 100, 10)],
    )


@given(st.integers(3, 100), st.none() | st.integers(2, 100), st.booleans())
def test_any_number_of_folds_tests_every_song_once_and_never_overlaps(count, folds, by_artist):
    songs = [replace(song, artist=str(number % 37)) for number, song in enumerate(DEMO[:count])]
    key = (lambda song: song.artist) if by_artist else (lambda song: song.id)
    keys = len(set(map(key, songs)))
    if folds and folds > keys:
        with pytest.raises(SonoformError, match=f"from 2 to {keys}"):
            assign_folds(songs, by_artist, folds)
        return
    if (keys, folds) == (3, 2):  # one song is left, which cannot both train and validate
        return
    partition = assign_folds(songs, by_artist, folds)
    assert len(partition.test_parts) == (folds or min(10, keys))
    splits = [partition.split(fold) for fold in range(len(partition.test_parts))]
    assert sorted(number for split in splits for number in numbers(split.test)) == [*range(count)]
    for split in splits:
        assert all(split) and sum(map(len, split)) == count
        assert sum(len(set(map(key, part))) for part in split) == keys
    assert assign_folds(songs[::-1], by_artist, folds).split(0).test == splits[0].test[::-1]


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=8), st.integers(2, 10))
def test_a_song_filed_under_two_artists_is_never_on_both_sides_of_a_split(copies, folds):
    songs = DEMO + [
        replace(DEMO[song], id=f"copy {song}", artist=DEMO[2 * band].artist) for song, band in copies
    ]
    partition = assign_folds(songs, by_artist=True, folds=folds)
    for fold in range(folds):
        for attribute in ("identity", "artist"):
            parts = [{getattr(song, attribute) for song in part} for part in partition.split(fold)]
            assert sum(map(len, parts)) == len(set.union(*parts))
    assert assign_folds(songs[::-1], by_artist=True, folds=folds).parts == partition.parts[::-1]


def test_a_compilation_that_joins_all_artists_is_named_as_the_cause():
    compilation = [replace(song, artist="Best of") for song in DEMO[::2]]
    with pytest.raises(SonoformError, match=r"3 artists \(those who share a song count as one\), not 1"):
        assign_folds(DEMO + compilation, by_artist=True)


def test_two_folds_validate_on_a_tenth_of_the_training_half():
    assert [len(part) for part in assign_folds(DEMO, folds=2).split(1)] == [45, 5, 50]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fold": 10}, "from 0 to 9, not 10"),
        ({"folds": 4, "fold": 4}, "from 0 to 3, not 4"),
        ({"folds": 1}, "data.folds must be from 2 to 50"),
        ({"folds": 2, "demo_songs": 3}, "fold 0 has no songs to train on"),
        ({"folds": 4, "split_file": "a.csv"}, "do not apply"),
        ({"split_file": "nowhere.csv"}, "nowhere.csv: No such file"),
    ],
)
def test_a_fold_that_cannot_be_made_is_refused(settings, message):
    with pytest.raises(SonoformError, match=message):
        SongData("demo", **settings)


@pytest.mark.parametrize(
    "text",
    [
        "demo-002\ttrain\ndemo-000\tval\ndemo-001\ttest\n",
        "# ours, of March\ndemo-002  training\ndemo-000 Dev\n\ndemo/demo-001 TEST",
        "\ufeffOur split;;\r\nSplit;Title;Song ID\r\n"
        "train;a, b;demo-002\r\nvalid;;demo-000\r\ntest;c;demo-001\r\n;;\r\n",
        'file,set\n"demo-002.mp3",train\ndemo-000.WAV, validation\ndemo-001,test\ndemo-001,test\n',
    ],
)
def test_a_split_file_as_people_save_it(table, text, caplog):
    split = read_split_file(table(text), DEMO[:4]).split(0)
    assert [numbers(part) for part in split] == [[2], [0], [1]]
    assert "demo-003: left out" in caplog.text


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ("1 2 10 train", [[0, 3], [2], [1]]),
        ("0 1 2 val", [[0, 2], [3], [1]]),
        ("0 1 0 0", [[2, 3], [0], [1]]),
    ],
)
def test_numbered_parts_are_folds(table, parts, expected):
    text = "".join(f"demo-00{number},{part}\n" for number, part in enumerate(parts.split()))
    assert [numbers(part) for part in read_split_file(table(text), DEMO[:4]).split(1)] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("demo-000,train\ndemo-001,tset\n", r"table\.csv:2: the part should be .* not 'tset'"),
        (
            "demo-000,train\ndemo-001,test\ndemo-000,test\n",
            r"table\.csv:3: demo-000 is already in part train",
        ),
        ("demo-000,train\ndemo-1,test\n", "no song demo-1; its ids are like demo-000"),
        ("demo-000,train\ndemo-001,\n", r"table\.csv:2: expected a song"),
        ("demo-000,train\ndemo-001,val\n", "no test songs"),
        ("demo-000,0\ndemo-001,test\n", "both test songs and numbered folds"),
        ("song,part\n", "is empty"),
    ],
)
def test_a_mistake_in_a_split_file_is_named(table, text, message):
    with pytest.raises(SonoformError, match=message):
        read_split_file(table(text), DEMO[:4])


def test_an_id_that_two_sources_share_needs_its_source(table):
    songs = [*DEMO[:3], replace(DEMO[3], id="demo-000", source="other")]
    with pytest.raises(SonoformError, match="write it as demo/demo-000"):
        read_split_file(table("demo-000,test\n"), songs)
    partition = read_split_file(table("demo-001,train\ndemo-002,val\nother/demo-000,test\n"), songs)
    assert partition.split(0).test == [songs[3]]


def test_the_fingerprint_follows_the_parts_and_the_labels(table):
    def fingerprint(**settings):
        return SongData("demo", demo_songs=4, **settings).fingerprint()

    def of_split(parts):
        rows = [f"demo-00{number},{part}\n" for number, part in enumerate(parts)]
        return fingerprint(split_file=table("".join(rows)))

    found = [fingerprint(), fingerprint(folds=3), of_split("0122"), of_split("0121")]
    found.append(fingerprint(mapping=table("intro,misc")))
    assert len(set(found)) == 5
    assert fingerprint(folds=3, fold=2) == found[1]


def labels_by_word(data):
    return {section.word: section.label for song in data.songs for section in song.sections}


def test_a_mapping_comes_before_the_label_sets_own_rules(table):
    mapping = table("Label;Word\nBridge;VERSE  b\ninst;*chorus*\nchorus;chorus a\n")
    found = labels_by_word(SongData("demo", vocabulary="seven", mapping=mapping))
    assert [found[word] for word in ("verse A", "verse B", "chorus A")] == ["verse", "bridge", "inst"]


def test_a_mapping_makes_a_label_set_of_ones_own(table):
    data = SongData("demo", vocabulary="own", mapping=table("*pre*chorus*,other\n*chorus*,Hook\n*,other\n"))
    assert data.labels == ["Hook", "other"]
    assert {word for word, label in labels_by_word(data).items() if label == "Hook"} >= {"chorus A"}
    assert labels_by_word(data)["intro"] == "other"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("intro,misc\nverse a,rap\n", r"table\.csv:2: 'rap' is not one of the labels"),
        ("intro,misc\nIntro,ending\n", r"table\.csv:2: 'Intro' already has the label 'misc'"),
        ("strophe,verse A\n", "no annotation has this word"),
        ("verse b verse a\n", r"table\.csv:1: expected a word"),
    ],
)
def test_a_mistake_in_a_mapping_is_named(table, text, message):
    with pytest.raises(SonoformError, match=message):
        SongData("demo", mapping=table(text))
