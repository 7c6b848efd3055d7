"""The commands' handling of files."""

import errno
import json
import ntpath
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sonoform
from sonoform import analysers
from sonoform.batch.inputs import find_inputs
from sonoform.cli import main
from sonoform.exports import text
from sonoform.models.files import save_model
from tests.batch.support import audio, contents, durations, forget_cache, run, run_together


def test_subfolders_are_mirrored_and_inputs_left_alone():
    audio("in/a.WAV"), audio("in/アルバム/v1.2.flac", 2), audio("in/._a.wav")
    Path("in/notes.txt").write_text("hello")
    before = contents("in")
    assert run("sections in --out out") == 0
    assert durations("out") == {"a.json": 1, "アルバム/v1.2.json": 2}
    assert contents("in") == before


def test_a_folder_yields_broadcast_and_disc_formats():
    names = ["a.eac3", "b.M2TS", "c.ts", "d.vob"]
    for name in [*names, "list.m3u8"]:
        Path(name).touch()
    assert [path.name for path in find_inputs(["."], pytest.fail)] == names


def test_two_inputs_never_share_a_result():
    audio("x/a.flac", 1), audio("x/a.wav", 2), audio("y/A.wav", 3), audio("z/a.wav", 4)
    for command in (
        "sections x/a.wav",
        "sections x y/A.wav",
        "sections z/a.wav",
        "caption x/a.wav",
        "sections x",
    ):
        assert run(f"{command} --out out") == 0
    expected = {"a.json": 2, "a.flac.json": 1, "A.wav.json": 3, "a.wav-2.json": 4, "a.caption.json": 2}
    assert durations("out") == expected
    run("sections y z --out both")
    assert durations("both") == {"y/A.json": 3, "z/a.json": 4}


@pytest.mark.skipif(os.name != "posix", reason="makes a link")
def test_links_to_one_recording_keep_their_names():
    target = audio("in/a.wav")
    Path("in/b.wav").symlink_to(target)
    assert run("sections in --out out") == run("sections in --out out") == 0
    assert sorted(contents("out")) == ["a.json", "b.json"]


def test_a_name_is_free_again_if_its_file_failed_and_has_gone():
    Path("a.mp3").write_text("words")
    assert run("sections a.mp3 --out out") == 1
    Path("a.mp3").unlink()
    audio("a.wav")
    assert run("sections a.wav --out out") == 0 and list(contents("out")) == ["a.json"]


def test_a_moved_library_keeps_its_results(calls):
    audio("old/a.wav")
    run("sections old --out out")
    Path("old").rename("new")
    run("sections new --out out")
    assert [json.loads(text)["path"] for text in contents("out").values()] == [str(Path("new/a.wav"))]
    assert len(calls) == 1


def test_a_rerun_redoes_only_what_changed(calls):
    def analysed(options=""):
        calls.clear()
        forget_cache()
        assert run(f"sections in --out out {options}") == 0
        return sorted(calls)

    audio("in/a.wav", 1), audio("in/b.wav", 2)
    assert analysed() == [1, 2]
    os.utime("in/a.wav")
    assert analysed() == []
    audio("in/b.wav", 3)
    assert analysed() == [3]
    Path("out/a.json").write_text("")
    Path("out/b.json").unlink()
    assert analysed() == analysed("--force") == analysed("--method hhsmm") == [1, 3]
    for weights in "one", "two":
        Path("model.safetensors").write_text(weights)
        assert analysed("--model model.safetensors") == [1, 3]
    assert analysed("--model .") == []


def test_a_users_own_files_are_never_replaced(capsys):
    audio("in/a.wav", 1), audio("in/b.wav", 2)
    Path("in/a.lab").write_text("0 1 mine")
    assert run("sections in --out in --format lab") == 1
    Path("in/b.lab").write_text("0 2 corrected")
    assert run("sections in/b.wav --out in --format lab") == 0
    assert run("sections in --out in --format lab --method hhsmm --force") == 1
    assert (Path("in/a.lab").read_text(), Path("in/b.lab").read_text()) == ("0 1 mine", "0 2 corrected")
    errors = capsys.readouterr().err
    assert "a.lab is not known as its result" in errors and "b.lab has been edited" in errors


def test_cuts_are_not_taken_for_inputs_and_old_ones_go():
    audio("in/a.wav")
    for method in "joint", "hhsmm":
        assert run(f"sections in --out in/out --format split,preview --method {method}") == 0
    assert sorted(contents("in/out")) == ["a.json", "a.parts/01-hhsmm.flac", "a.preview.mp3"]


def test_bad_files_are_named_and_the_rest_finish(capsys):
    audio("in/good.wav")
    Path("in/empty.mp3").touch()
    Path("in/text.wav").write_text("words")
    assert run("sections in gone.wav --out out --json") == 1
    out, errors = capsys.readouterr()
    assert json.loads(out)["duration"] == 1 and list(contents("out")) == ["good.json"]
    for message in (
        "empty.mp3: the file is empty",
        "text.wav: not audio",
        "gone.wav: no such",
    ):
        assert message in errors


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(errno.ENOSPC, "No space"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_full_disk_or_ctrl_c_leaves_nothing_half_written(monkeypatch, capsys, failure, status):
    audio("in/a.wav", 1), audio("in/b.wav", 2)
    write_lab = text.write_lab

    def fail_on_second_song(export):
        write_lab(export)
        if export.audio.name == "b.wav":
            raise failure

    with monkeypatch.context() as patched:
        patched.setattr(text, "write_lab", fail_on_second_song)
        assert run("sections in --out out --format lab") == status
    assert sorted(contents("out")) == ["a.json", "a.lab", "b.json"]
    assert capsys.readouterr().err.count("\n") == 1
    assert run("sections in --out out --format lab") == 0
    assert "1 written, 1 up to date" in capsys.readouterr().err


def test_a_bad_file_is_refused_before_a_model_loads(monkeypatch, capsys):
    monkeypatch.setattr(analysers, "_load", None)
    Path("a.mp3").write_text("words")
    assert run("sections a.mp3") == 1 and "not audio" in capsys.readouterr().err


def test_results_do_not_need_a_writable_cache(capsys):
    audio("a.wav")
    Path(".cache").touch()
    assert run("sections --format lab a.wav") == 0
    assert capsys.readouterr().out == "0.000\t0.500\tintro\n0.500\t1.000\tjoint\n"


@pytest.mark.skipif(os.name != "posix", reason="other systems forbid these names")
def test_any_name_stays_text(capsys):
    name = os.fsdecode(b"[red]\x1b[2J$^$\xff.wav")
    audio(name)
    assert main(["caption", name]) == main(["caption", name, "--out", "out", "--format", "png", "html"]) == 0
    table = capsys.readouterr().out
    assert "[red]\ufffd[2J" in table and "40° left" in table
    assert json.loads(next(Path("out").glob("*.json")).read_bytes())["path"] == name


@pytest.mark.parametrize("options", ["", "a.wav --format png", "a.wav --format lab cvs", "a.wav --jobs 0"])
def test_bad_usage(options):
    with pytest.raises(SystemExit, match="2"):
        run(f"sections {options}")


def test_python_takes_paths_and_arrays():
    assert sonoform.find_sections(audio("a.wav", 2)).path.endswith("a.wav")
    assert sonoform.caption(np.zeros((44_100, 2)), sample_rate=44_100, lang="ja").caption == "ja"
    with pytest.raises(sonoform.SonoformError, match="sample_rate"):
        sonoform.find_sections(np.zeros(99))
    with pytest.raises(sonoform.SonoformError, match="en, ja"):
        sonoform.caption("a.wav", lang="fr")


def test_a_kill_between_the_manifest_and_the_file_is_made_good(monkeypatch):
    audio("a.wav")
    run("sections a.wav --out out --format lab")
    put_in_place = Path.replace

    def stop_at_lab(draft, path):
        if path.suffix == ".lab":
            raise KeyboardInterrupt
        put_in_place(draft, path)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", stop_at_lab)
        assert run("sections a.wav --out out --method hhsmm") == 130
    assert run("sections a.wav --out out --method hhsmm") == 0
    assert Path("out/a.lab").read_text() == "0.500\t1.000\thhsmm\n"


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in model reaches the processes by a fork")
@pytest.mark.parametrize(("folders", "seconds"), [("xyz", [1, 2, 3]), ("xxx", [1])])
def test_processes_can_share_one_out(folders, seconds):
    for length, folder in enumerate("xyz", 1):
        for number in range(8):
            audio(f"{folder}/{number}.wav", length)
    commands = [f"sections {folder} --out out --format lab" for folder in folders]
    assert run_together(commands) == [0, 0, 0]
    assert sorted(durations("out").values()) == sorted(seconds * 8)
    for name, duration in durations("out").items():
        assert f"{duration:.3f}" in Path("out", name).with_suffix(".lab").read_text()
    before = contents("out")
    assert [run(command) for command in commands] == [0, 0, 0] and contents("out") == before


def test_a_name_is_held_while_its_file_is_analysed(monkeypatch):
    audio("x/a.wav", 1), audio("y/a.wav", 2)
    load = analysers._load
    first_is_loading, second_is_over = threading.Event(), threading.Event()

    def wait_once(*arguments):
        if not first_is_loading.is_set():
            first_is_loading.set()
            second_is_over.wait()
        return load(*arguments)

    monkeypatch.setattr(analysers, "_load", wait_once)
    monkeypatch.setattr(analysers, "_loading", threading.Semaphore(2))
    monkeypatch.setattr("signal.signal", lambda *_: None)  # only the main thread may call it
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run, "sections x --out out")
        first_is_loading.wait()
        second = run("sections y --out out")
        second_is_over.set()
    assert (first.result(), second) == (0, 0)
    assert durations("out") == {"a.json": 1, "a.wav.json": 2}


def test_a_name_that_is_too_long_fails_alone(capsys):
    audio("in/a.wav"), audio(f"in/{'b' * 251}.wav")
    assert run("sections in --out out") == 1
    assert list(contents("out")) == ["a.json"] and "1 written" in capsys.readouterr().err


def test_out_may_be_on_another_drive(monkeypatch):
    path = audio("in/a.wav")
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("C:/in", "D:/out"))
    assert run("sections in --out out --format cue") == 0
    assert f'FILE "{path.resolve()}"' in Path("out/a.cue").read_text()


@pytest.mark.parametrize("option", ["--model", "--beat-tracker", "--voice-detector"])
def test_a_song_model_can_be_named_shipped_as_a_caption_model_can(capsys, option):
    assert run(f"sections --vocabulary {option} shipped") == 0
    assert "chorus" in capsys.readouterr().out.split()


def test_the_vocabulary_comes_from_the_header(monkeypatch, capsys):
    monkeypatch.setattr(analysers, "_load", None)
    save_model(Path("model.safetensors"), "sections", {}, {"labels": ["head", "solo"]})
    assert run("sections --vocabulary --model .") == 0
    assert capsys.readouterr().out == "head\nsolo\n"
    assert run("caption --vocabulary --model .") == 1


@pytest.fixture
def damaged():
    """A recording of 4 s that has been cut short after 2 s."""
    path = audio("a.flac", 4)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])


@pytest.mark.filterwarnings("error::UserWarning")
def test_gaps_are_reported_once_by_every_command(damaged, calls, capsys):
    saving = "caption a.flac --out out --format html,split"
    for command in saving, saving, "caption a.flac", "search dog a.flac", "search dog out a.flac":
        assert run(command) == 0
        (warning,) = (line for line in capsys.readouterr().err.splitlines() if "warning" in line)
        assert "a.flac: sound is missing from" in warning and "to 0:04.00" in warning
    assert len(calls) == 1
    (gap,) = json.loads(Path("out/a.json").read_bytes())["gaps"]
    assert (gap["end"], gap["cause"]) == (4, "missing")


def test_gaps_are_a_warning_in_python(damaged):
    with pytest.warns(UserWarning, match="a.flac: sound is missing") as caught:
        (gap,) = sonoform.find_sections("a.flac").gaps
        assert sonoform.search("dog", "a.flac") == sonoform.search("dog", "a.flac")
    assert gap.end == 4 and [warning.filename for warning in caught] == [__file__] * 3
