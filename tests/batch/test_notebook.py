"""Results in Python: many at a time, shown, tabled, saved and loaded."""

import base64
import gc
import io
import json
import pickle
import re
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest

import sonoform
from sonoform import notebook
from tests.batch.support import RATE, audio, contents, durations, listed, replace_in, run


def seconds_of_sound(result):
    embedded = re.search(r'base64,([^"]*)', result._repr_html_())
    if not embedded:
        return 0
    with av.open(io.BytesIO(base64.b64decode(embedded[1]))) as container:
        return round(container.duration / av.time_base)


def test_one_call_takes_a_folder_or_any_list(calls, capsys):
    audio("in/a.wav", 1), audio("in/deep/b.wav", 2)
    Path("in/bad.wav").write_text("words")
    with pytest.warns(UserWarning, match="bad.wav: not audio"):
        forms = sonoform.find_sections("in")
    assert [form.duration for form in forms] == [1, 2] and "3/3" in capsys.readouterr().err

    names = ["in/deep/b.wav", "in/a.wav"]
    for paths in names, map(Path, names), pd.Series(names):
        assert sonoform.find_sections(paths, progress=False) == forms[::-1]
    assert len(calls) == 2 and not capsys.readouterr().err
    assert sonoform.caption([], progress=False) == []
    with pytest.raises(sonoform.SonoformError, match="no audio files"):
        sonoform.caption(".cache")


def test_tables_have_typed_columns_even_when_empty():
    audio("in/a.wav", 1), audio("in/b.wav", 2)
    captioned = sonoform.caption("in", progress=False)
    table = captioned.to_dataframe()
    assert list(table) == ["path", "start", "end", "label", "confidence", "direction"]
    assert table.groupby("label").end.sum().to_dict() == {"dog": 1.0, "rain": 3.0}
    assert replace(captioned[0], events=()).to_dataframe().direction.dtype == float
    assert sonoform.find_sections("in/a.wav").to_dataframe().bars.dtype == "Int64"


def test_a_result_draws_and_plays(monkeypatch):
    form = sonoform.find_sections(audio("a.wav", 2).name)
    figure = form.plot()
    assert [bar.get_width() for bar in figure.axes[0].patches] == [0.5, 1.5]
    assert figure._repr_png_().startswith(b"\x89PNG")
    monkeypatch.chdir("/")
    assert seconds_of_sound(form) == 2


def test_an_array_plays_but_is_not_kept_alive():
    gc.collect()
    before = len(notebook._origins)
    samples = np.sin(np.arange(3 * RATE))
    captioned = sonoform.caption(samples, RATE)
    assert seconds_of_sound(captioned) == 3 and pickle.loads(pickle.dumps(captioned)) == captioned
    del samples
    assert seconds_of_sound(captioned) == 0
    del captioned
    assert len(notebook._origins) == before


def test_text_stays_text_in_a_notebook():
    markup = '"><img src=x onerror=alert(1)>'
    captioned = sonoform.Caption(markup, 0.0, markup, (sonoform.Event(0, 0, markup, 1),))
    for shown in captioned, sonoform.Results([captioned]):
        assert "<img" not in shown._repr_html_() and "&lt;img" in shown._repr_html_()


def test_what_is_saved_is_what_the_command_saves(calls):
    audio("a.wav")
    run("sections a.wav --out out --format lab,reaper,midi")
    form = sonoform.find_sections("a.wav")
    for name in contents("out"):
        form.save(f"saved/{name}")
    assert contents("saved") == contents("out") and sonoform.load("saved/a.json") == form
    for path, format in ("a.xyz", None), ("a.txt", "raven"), ("a.wav", "lab"):
        with pytest.raises(sonoform.SonoformError):
            form.save(path, format)


def test_a_result_changed_in_python_is_a_correction():
    audio("a.wav")
    form = sonoform.find_sections("a.wav")
    replace(form, sections=(replace(form.sections[0], label="mine"),)).save("out/a.json")
    assert run("sections a.wav --out out --force --format index") == 0
    assert listed()["a"]["labels"] == ["mine"] and listed()["a"]["isCorrected"]


def test_a_loaded_result_keeps_the_users_keys_and_finds_its_audio(monkeypatch):
    audio("in/a.wav", 2)
    run("caption in --out out")
    replace_in("out/a.json", '"duration"', '"note": "mine", "duration"')
    Path("out/other.json").write_text("[]")
    monkeypatch.chdir("out")
    (captioned,) = sonoform.load(".")
    assert (
        json.loads(captioned.save("copy.json").read_bytes())["note"] == "mine"
        and seconds_of_sound(captioned) == 2
    )
    for name in "other.json", "gone.json":
        with pytest.raises(sonoform.SonoformError, match=name):
            sonoform.load(name)


def test_many_results_are_saved_as_a_library(calls):
    audio("in/a.wav", 1), audio("in/a.flac", 2), audio("in/deep/b.wav", 3)
    sonoform.find_sections("in", progress=False).save("out", ["index", "rekordbox"])
    assert {stem: row["duration"] for stem, row in listed().items()} == {"a": 2, "a.wav": 1, "deep/b": 3}
    before = contents("out")
    assert run("sections in --out out") == 0 and contents("out") == before and len(calls) == 3


def test_the_result_of_a_hidden_file_is_saved_with_the_others():
    audio("a.wav", 1), audio(".b.wav", 2)
    sonoform.find_sections(["a.wav", ".b.wav"], progress=False).save("out")
    assert durations("out") == {"a.json": 1, "b.json": 2}
