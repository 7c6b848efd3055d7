"""The three rules of a `ResultStore`, as a person who corrects results meets them."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sonoform
from sonoform.annotations import find_annotated
from sonoform.audio_metadata import audio_key, full_path, remember_location
from sonoform.cli import main
from sonoform.results.serialization import RecordingDigests, timestamp
from tests.batch.support import audio, contents, durations, forget_cache, listed, replace_in, run
from tests.batch.test_edits import labels
from tests.batch.test_library import table

SAVE = "sections in --out out --format html,lab"
_seconds = count(int(4e9))  # so that every Save is later than the last, and than any file


def press_save(page, file, label=None, **keys):
    """What Save on `page` downloads as `file`, with a new `label` for the first section."""
    data = Path(page).read_text(encoding="utf-8").partition('type="application/json">')[2]
    document = json.loads(data.partition("</script>")[0])["document"]
    document["sections"][0]["label"] = label or document["sections"][0]["label"]
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(json.dumps(document | {"saved_at": timestamp(next(_seconds))} | keys))
    return file


def export(*files):
    return main(["export", *files, "--out", "out"])


def first_labels(folder="out"):
    results = {name: json.loads(text) for name, text in contents(folder).items() if name.endswith(".json")}
    return {name.removesuffix(".json"): result["sections"][0]["label"] for name, result in results.items()}


def kept_labels():
    copies = Path("out/.sonoform-corrections").iterdir()
    return {json.loads(copy.read_bytes())["sections"][0]["label"] for copy in copies}


@pytest.fixture
def library(capsys):
    audio("in/album/a.wav", 4), audio("in/album/b.wav", 2)
    assert run(SAVE) == 0
    capsys.readouterr()


# ---- A tempo is a correction


@pytest.mark.parametrize("later", ["", "--force", "--method hhsmm"])
def test_a_tempo_holds_for_later_runs_on_its_folder(library, later):
    assert run("sections in/album/a.wav --bpm 133 --out out") == 0
    forget_cache()
    assert run(f"{SAVE} {later}") == 0
    assert {stem: row["bpm"] for stem, row in listed().items()} == {"album/a": 133, "album/b": None}
    assert ("hhsmm" in labels("out/album/a.lab")) == ("hhsmm" in later)


def test_a_tempo_joins_edited_sections_once(library, capsys):
    replace_in("out/album/a.json", "intro", "mine")
    command = "sections in/album/a.wav --bpm 120 --out out"
    assert run(command) == 0 and "kept as" in capsys.readouterr().err
    document = json.loads(Path("out/album/a.json").read_bytes())
    assert (document["bpm"], document["downbeats"], document["metre"]) == (120, [0, 2], "4/4")
    assert [(part["label"], part["bars"]) for part in document["sections"]] == [("mine", 1), ("joint", 1)]

    replace_in("out/album/a.json", '"downbeats": [\n    0.0,\n    2.0', '"downbeats": [0.5, 2.5')
    assert run(command) == run(SAVE) == 0 and "warning" not in capsys.readouterr().err
    assert sonoform.load("out/album/a.json").downbeats == (0.5, 2.5)


def test_another_tempo_replaces_the_first_with_a_message(library, capsys):
    for bpm in 133, 70:
        assert run(f"sections in/album/a.wav --bpm {bpm} --out out") == 0
    copy = capsys.readouterr().err.partition("no longer applies; that result is kept as ")[2].split("\n")[0]
    assert (sonoform.load(copy).bpm, sonoform.load("out/album/a.json").bpm) == (133, 70)


@pytest.mark.parametrize(
    ("old", "new", "marker"),
    [
        ('"bpm": 120.0', '"bpm": 240', 'Bpm="240.00" Metro="4/4"'),
        ('"bpm": 120.0', '"bpm": 100', 'Bpm="100.00" Metro="4/4"'),
        ('"4/4"', '"3/4"', 'Bpm="120.00" Metro="3/4"'),
    ],
)
def test_a_tempo_or_metre_edited_by_hand_is_applied_to_the_beats(old, new, marker, capsys):
    audio("a.wav", 12)
    run("sections a.wav --bpm 120 --out out --format rekordbox")
    edited = replace_in("out/a.json", old, new)
    assert run("sections a.wav --out out") == 0 and "were made again" in capsys.readouterr().err
    xml = Path("out/rekordbox.xml").read_text()
    assert xml.count("<TEMPO") == 1 and marker in xml and f"Average{marker.split()[0]}" in xml
    assert contents("out")["a.json"] == edited

    for path in ("out/a.json", "out"):
        with pytest.warns(UserWarning, match="a.json: .* were made again") as caught:
            sonoform.load(path)
        assert [warning.filename for warning in caught] == [__file__]


# ---- A result belongs to a recording


@pytest.mark.parametrize("new", ["album/renamed", "other/a", "a", "album/b"])
def test_a_correction_follows_its_audio(library, calls, capsys, new):
    export(press_save("out/album/a.html", "saved/a.json", "mine"))
    later = press_save("out/album/a.html", "saved/a (1).json", "later")
    replace_in("out/album/a.lab", "joint", "my own export")
    Path("in/other").mkdir()
    Path("in/album/b.wav").rename("in/album/c.wav")
    Path("in/album/a.wav").rename(f"in/{new}.wav")
    forget_cache()
    assert run(SAVE) == 0 and len(calls) == 2
    assert first_labels() == {new: "mine", "album/c": "intro"} and listed().keys() == {new, "album/c"}
    assert len(contents("out")) == 7 and labels(f"out/{new}.lab") == ["mine", "my own export"]
    assert Path(sonoform.load(f"out/{new}.json").path) == Path(f"in/{new}.wav")
    assert f"from album/a.json to {new}.json" in capsys.readouterr().err

    assert export(later) == 0 and first_labels() == {new: "later", "album/c": "intro"}


def test_results_beside_their_audio_move_with_their_folder():
    audio("out/album/a.wav")
    command = "sections out --out out --format html,lab"
    run(command)
    correction = press_save("out/album/a.html", "saved/a.json", "mine")
    Path("out/album").rename("out/renamed")
    assert run(command) == export(correction) == 0
    assert first_labels() == {"renamed/a": "mine"} and labels("out/renamed/a.lab")[0] == "mine"


def test_a_recording_that_is_gone_is_marked_until_it_comes_back(library, capsys):
    shutil.move("in/album/a.wav", "away.wav")
    assert run(SAVE) == 0 and "the audio is missing for album/a.json" in capsys.readouterr().err
    assert {stem: row["isMissing"] for stem, row in listed().items()} == {"album/a": True, "album/b": False}
    shutil.move("away.wav", "in/album/a.wav")
    assert run(SAVE) == 0 and not listed()["album/a"]["isMissing"]


def test_a_recording_that_another_has_overwritten_is_gone(library):
    replace_in("out/album/a.json", "intro", "mine")
    Path("in/album/a.wav").replace("in/album/b.wav")
    assert run(SAVE) == run(SAVE) == 0
    assert first_labels() == {"album/b.wav": "mine", "album/b": "intro"}
    assert {stem: row["isMissing"] for stem, row in listed().items()} == {
        "album/b.wav": False,
        "album/b": True,
    }


def test_a_run_on_one_file_and_one_on_its_library_share_a_result(calls):
    audio("in/album/a.wav")
    for path in "in/album/a.wav", "in", "in/album", "in/album/a.wav":
        assert run(f"sections {path} --out out") == 0
    assert list(contents("out")) == ["album/a.json"] and len(calls) == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.permutations(["a", "b", "c", "x/a", "x/b"]))
def test_any_renaming_keeps_each_result_with_its_sound(tmp_path, names):
    for folder in "in", "out":
        shutil.rmtree(folder, ignore_errors=True)
    for seconds, name in enumerate(["a", "b", "x/a"], 1):
        audio(f"in/{name}.wav", seconds)
    run("sections in --out out")
    for seconds, name in enumerate(["a", "b", "x/a"], 1):
        replace_in(f"out/{name}.json", "intro", f"of {seconds}")
        Path(f"in/{name}.wav").unlink()
    for seconds, name in enumerate(names[:3], 1):
        audio(f"in/{name}.wav", seconds)
    assert run("sections in --out out") == 0
    assert first_labels() == {name: f"of {seconds}" for seconds, name in enumerate(names[:3], 1)}


# ---- A correction names its result


@pytest.fixture
def copies():
    for folder in "archive", "field":
        audio(f"in/{folder}/x.wav")
    run(SAVE)


@pytest.mark.parametrize("folder", ["archive", "field"])
@pytest.mark.parametrize("file", ["saved/x.json", "out/x.json", "out/x (1).json"])
def test_a_correction_lands_on_its_own_copy_of_a_sound(copies, folder, file):
    press_save(f"out/{folder}/x.html", file, "mine")
    assert Path(sonoform.load(file).path) == Path(f"in/{folder}/x.wav").resolve()
    assert export(file) == 0
    assert first_labels() == {"archive/x": "intro", "field/x": "intro", f"{folder}/x": "mine"}


def test_copies_that_are_exported_at_once_are_all_remembered():
    recording = RecordingDigests("bytes", "sound")
    for number in range(16):
        audio(f"in/{number}/x.wav")
    paths = [str(path.resolve()) for path in Path("in").glob("*/x.wav")]
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(partial(remember_location, recording), paths))
    assert len(paths) == 16
    assert [full_path("x.wav", recording, audio_key(path)) for path in paths] == paths


def test_copies_keep_their_corrections_when_the_library_moves(copies):
    correction = press_save("out/field/x.html", "saved/x.json", "mine")
    Path("in").rename("moved")
    assert run("sections moved --out out") == export(correction) == 0
    assert first_labels() == {"archive/x": "intro", "field/x": "mine"}


def test_an_older_pages_correction_that_fits_two_copies_is_refused(copies, capsys):
    shutil.rmtree(".state")
    assert export(press_save("out/field/x.html", "saved/x.json", "mine", made_from=None)) == 1
    assert "fits each of archive/x.json, field/x.json" in capsys.readouterr().err
    assert set(first_labels().values()) == {"intro"}


def take_in(way, file):
    if way == "export":
        return export(file)
    shutil.copy(file, "out/album/a.json" if way == "replace" else "out/album/a (1).json")
    return run(SAVE)


@pytest.mark.parametrize("first", ["export", "replace", "beside"])
@pytest.mark.parametrize("second", ["export", "replace", "beside"])
def test_a_correction_of_a_correction_is_accepted_however_they_arrive(library, capsys, first, second):
    assert take_in(first, press_save("out/album/a.html", "saved/a.json", "first")) == 0
    assert take_in(second, press_save("out/album/a.html", "saved/a (1).json", "second")) == 0
    assert first_labels() == {"album/a": "second", "album/b": "intro"} and list(listed()) == [
        "album/a",
        "album/b",
    ]
    errors = capsys.readouterr().err
    assert "an earlier correction, which is kept as" in errors and "warning" not in errors
    assert labels("out/album/a.lab")[0] == "second" and "first" in kept_labels()


@pytest.mark.parametrize(("way", "result"), [("export", "newer"), ("beside", "newer"), ("replace", "older")])
def test_an_older_correction_never_wins_in_silence(library, capsys, way, result):
    older = press_save("out/album/a.html", "saved/a.json", "older")
    export(press_save("out/album/a.html", "saved/a (1).json", "newer"))
    os.utime(older)
    assert take_in(way, older) == 0 and "warning" in capsys.readouterr().err
    assert first_labels()["album/a"] == result and "newer" in kept_labels()
    assert export(older, "--force") == 0 and first_labels()["album/a"] == "older"


@pytest.mark.parametrize(("file", "given"), [("saved/a.json", "saved/*.json"), ("out/a (1).json", "out")])
def test_export_says_which_correction_it_applied(library, capsys, file, given):
    press_save("out/album/a.html", file, "mine")
    assert export(given) == 0
    assert f"applied the correction {file} to out/album/a.json" in capsys.readouterr().err.splitlines()
    assert export(given) == 0 and "applied" not in capsys.readouterr().err


def test_a_correction_from_a_stale_page_says_what_it_replaces(library, capsys):
    replace_in("out/album/a.json", "intro", "typed")
    assert export(press_save("out/album/a.html", "saved/a.json", "mine")) == 0
    assert "warning: saved/a.json replaces a correction that it was not made from" in capsys.readouterr().err
    assert first_labels()["album/a"] == "mine" and "typed" in kept_labels()


def test_undoing_an_exported_correction_takes(library):
    shutil.copy("out/album/a.html", "open tab.html")
    correction = press_save("open tab.html", "saved/a.json", "mine")
    export(correction)
    press_save("open tab.html", "saved/a (1).json")
    for files in "saved/a*.json", correction:
        assert export(files) == 0 and labels("out/album/a.lab")[0] == "intro"
    assert not listed()["album/a"]["isCorrected"]


def test_a_deleted_correction_is_still_kept(library, capsys):
    export(press_save("out/album/a.html", "saved/a.json", "mine"))
    Path("out/album/a.json").unlink()
    assert run(SAVE) == 0 and "its correction is kept as" in capsys.readouterr().err
    assert first_labels()["album/a"] == "intro" and kept_labels() == {"mine"}
    assert export("out/.sonoform-corrections/a.*", "--force") == 0
    assert first_labels() == {"album/a": "mine", "album/b": "intro"}


def test_a_numbered_recording_and_a_users_own_copy_stay_what_they_are(library):
    shutil.copy("in/album/a.wav", "in/album/a (1).wav")
    run(SAVE)
    export(press_save("out/album/a (1).html", "saved/a (1).json", "mine"))
    shutil.copy("out/album/a (1).json", "out/album/backup.json")
    assert run(SAVE) == 0 and list(listed()) == ["album/a", "album/a (1)", "album/b"]
    assert first_labels() == {
        "album/a": "intro",
        "album/a (1)": "mine",
        "album/b": "intro",
        "album/backup": "mine",
    }


def test_a_checked_result_outlasts_a_new_analysis(library):
    export(press_save("out/album/a.html", "saved/a.json", checked=True))
    assert run(f"{SAVE} --method hhsmm") == 0
    assert first_labels() == {"album/a": "intro", "album/b": "hhsmm"} and listed()["album/a"]["isChecked"]


def test_deleting_the_cache_changes_no_answer(library):
    press_save("out/album/a.html", "saved/a.json", "mine")
    shutil.copy("saved/a.json", "out/album/a.json")

    def answers():
        assert run("export out --out out --format library") == 0
        return sonoform.load("saved/a.json").path, find_annotated("saved"), table(), durations("out")

    before = answers()
    forget_cache()
    assert answers() == before and Path(before[0]) == Path("in/album/a.wav").resolve()
