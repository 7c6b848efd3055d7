"""No recording may reach two splits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoform.audio import write_audio
from sonoform.datamodules.sounds import clips
from sonoform.errors import SonoformError

NAMES = ("dog/a.wav", "dog/b.wav", "dog/cafe\u0301.wav")


def library(root, table, table_name="clips.csv", contents=("1", "2", "3"), names=NAMES):
    (root / "dog").mkdir()
    for name, content in zip(names, contents, strict=True):
        (root / name).write_text(content)
    (root / table_name).write_text(table, "utf-8")
    return clips.read_folder(root)


@pytest.mark.parametrize(
    "table",
    [
        "fname,recording\na.wav,Park\nb.wav,park \ncaf\u00e9.wav,x",
        "fname,recording\na.wav,\u00e9\nb.wav,e\u0301\ncaf\u00e9.wav,x",
        "fname,recording\nA.WAV,007\n.\\dog\\b.wav,7.0\ncaf\u00e9.wav,70",
        "fname,freesound_id,recording\na.wav,,park\nb.wav,,park\ncaf\u00e9.wav,,x",
        "fname,freesound_id,recording\na.wav,1,park\nb.wav,2,park\ncaf\u00e9.wav,3,",
        "fname,recording\na.wav,1\na.wav,2\nb.wav,2\ncaf\u00e9.wav,3",
        'My clips\nFile Name;Recording ID;note\na.wav;1;"two\nlines"\n# b\nb.wav;1;\n;;\ncaf\u00e9.wav;2;',
    ],
)
def test_ids_join_clips_however_they_are_written(tmp_path, table):
    first, second, third = library(tmp_path, table)
    assert first.recording == second.recording != third.recording


@pytest.mark.parametrize("name", ["Clips.csv", "CLIPS.CSV", "clips.tsv"])
def test_the_table_is_found_in_any_case_and_gives_origins(tmp_path, caplog, name):
    found = library(tmp_path, "fname\trecording\torigin\na.wav\t1\tESC-50\nb.wav\t1\t", name)
    assert [(clip.recording, clip.origin) for clip in found[:2]] == [("1", "ESC-50"), ("1", "")]
    assert "no recording for 1 of the clips" in caplog.text


@pytest.mark.parametrize("table", ["a.wav,1\nb.wav,2\ncaf\u00e9.wav,2", "b.wav,2\ncaf\u00e9.wav,2"])
def test_a_copy_stays_with_its_original_and_with_all_its_cuts(tmp_path, table):
    found = library(tmp_path, f"fname,recording\n{table}", contents=["same", "same", "other"])
    assert len({clip.recording for clip in found}) == 1


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("clips.csv", 'fname,recording,note\na.wav,1,"x\nb.wav,1,y\n', ":2: a quote is opened"),
        ("clips.csv", 'fname,recording,note\na.wav,1,"x\nb.wav,1,y"\n', ":2: a quote is opened"),
        ("clips.csv", 'fname,recording,note\na.wav,1,"x\nb.wav,1\ny"', ":2: a quote is opened"),
        ("clips.tsv", 'fname\trecording\na.wav\t"1\nb.wav\t1', ":2: a quote is opened"),
        ("clips.csv", "fname,note,recording\na.wav,big, loud,1", ":2: more cells than the header"),
        ("clips.csv", "fname,recording,recording\na.wav,1,", ":1: two columns are called recording"),
        ("clips.csv", "fname,recording\na.wav,1\nb.wav;1", ":3: it lists 'b.wav;1'"),
        ("clips.csv.txt", "fname,recording", ": if this says which clips share a recording"),
        ("Clips (1).csv", "fname,recording", ": if this says which clips share a recording"),
    ],
)
def test_a_table_that_could_leak_is_refused(tmp_path, name, table, message):
    with pytest.raises(SonoformError) as error:
        library(tmp_path, table, name)
    assert f"{name}{message}" in str(error.value)


@given(st.lists(st.tuples(st.sampled_from("aAbBcdef"), st.sampled_from("12345678")), min_size=2, max_size=12))
def test_no_id_and_no_content_is_in_two_splits(tmp_path_factory, rows):
    names = [f"dog/{number:02}.wav" for number in range(len(rows))]
    table = "".join(f"\n{name},{recording}" for name, (recording, _) in zip(names, rows, strict=True))
    contents = [content for _, content in rows]
    found = library(tmp_path_factory.mktemp("any"), f"fname,recording{table}", contents=contents, names=names)
    seen = []
    for split in clips.split_clips(found, 0).values():
        seen += {mark.lower() for clip in split for mark in rows[int(clip.path.stem)]}
    assert len(seen) == len(set(seen))


def test_a_cached_clip_is_read_again_only_when_the_reader_changes(tmp_path, monkeypatch):
    write_audio(path := tmp_path / "a.wav", np.sin(np.arange(8000)), 16_000)
    assert len(clips.load_clip(path, str(path))) == 8000
    write_audio(path, np.sin(np.arange(4000)), 16_000)
    assert len(clips.load_clip(path, str(path))) == 8000
    monkeypatch.setattr(clips, "reader_digest", lambda: "upgraded")
    assert len(clips.load_clip(path, str(path))) == 4000
