import hashlib
import io
import shutil
import struct
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoform.datamodules.cache import cached_file
from sonoform.datamodules.fluidsynth import SOUND_FONT, render
from sonoform.datamodules.songs.augment import UNLABELLED, augment, make_example
from sonoform.datamodules.songs.datamodule import SongData
from sonoform.datamodules.songs.features import load_features
from sonoform.datamodules.songs.sources import rwc
from sonoform.datamodules.songs.sources.demo import demo_audio, read_demo
from sonoform.datamodules.songs.sources.table import read_songs
from sonoform.errors import SonoformError
from sonoform.sections.features.form import FORM_COLUMNS
from sonoform.sections.features.frames import HOP, frame_count
from sonoform.sections.labels import SEVEN, TEN
from tests.media import save_audio

needs_fluidsynth = pytest.mark.skipif(
    not (shutil.which("fluidsynth") and SOUND_FONT.exists()), reason="no FluidSynth"
)
DEMO = read_demo(100, TEN)
BILLBOARD_SONG = """# title: A Song
# artist: The Band and Guest

0.0\tsilence
7.5e-1\tA, intro, | C:maj |
4.0\tB, verse, | C:maj |, (voice
8.0\t| G:maj |, voice)
12.0\tB', pre-chorus, | F:maj |
14.0\tZ
15.0\tend
"""


def midi_file(note):
    events = b"".join(bytes([0, 0x90, note + n % 5, 100, 96, 0x80, note + n % 5, 0]) for n in range(12))
    track = events + b"\0\xff\x2f\0"
    return b"MThd" + struct.pack(">IHHH", 6, 0, 1, 96) + b"MTrk" + struct.pack(">I", len(track)) + track


@pytest.fixture
def rwc_root(tmp_path):
    """Three songs' annotations and MIDI, laid out as the official archives are."""
    root = tmp_path / "rwc"
    files = {
        "metadata.csv": "\ufeffCollID;PieceNo;CDNo;TrackNo;Artist\n"
        "P;1;1;1;Ann\nP;2;1;2;Ann\nP;3;2;1;Bo\nJ;1;1;1;Cy\n"
    }
    for n in (1, 2, 3):
        files[f"AIST_CHORUS/RM-P00{n}.CHORUS.TXT"] = (
            '0\t200\t"bridge A"\n200\t400\t"chorus C"\t(+1)\n400\t600\t"bridge B"\n'
        )
        files[f"AIST_VOCA_INST/RM-P00{n}.VOCA_INST.TXT"] = "0.0\tb\n2.0\tf:withm\n5.5\te\n"
        files[f"01_annotations_preprocessed/MIDI_aligned/RWC-P/RWC_P00{n}.mid"] = midi_file(50 + n)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


@needs_fluidsynth
@pytest.mark.parametrize(
    "names",
    [
        ["RWC-P/RWC_P001.wav", "RWC-P/RWC_P002.wav", "RWC-P/RWC_P003.wav"],
        ["Disc 1/01 x.WAV", "Disc 1/02 y.WAV", "Disc 2/01 z.WAV"],
    ],
)
def test_renderings_saved_as_recordings_give_the_same_songs(rwc_root, names):
    for name, midi in zip(names, sorted(rwc_root.rglob("*.mid")), strict=True):
        (rwc_root / name).parent.mkdir(exist_ok=True)
        shutil.copy(render(midi), rwc_root / name)
    recorded, rendered = (read_songs(source, rwc_root, SEVEN) for source in ("rwc", "rwc-midi"))
    assert [(song.id, song.artist) for song in recorded] == [
        ("RWC_P001", "Ann"),
        ("RWC_P002", "Ann"),
        ("RWC_P003", "Bo"),
    ]
    assert [(s.end, s.label) for s in recorded[0].sections] == [(2, "inst"), (4, "chorus"), (6, "bridge")]
    assert [s.label for s in read_songs("rwc", rwc_root, TEN)[0].sections] == ["bridge A", "misc", "misc"]
    np.testing.assert_array_equal(load_features(recorded[2])["form"], load_features(rendered[2])["form"])


def test_a_missing_recording_is_named(rwc_root):
    for n in (1, 3):
        save_audio(rwc_root / f"RM-P00{n}.wav", np.zeros(800), 8000)
    with pytest.raises(SonoformError, match=r"missing RWC_P002\.wav"):
        read_songs("rwc", rwc_root, TEN)


def test_download_checks_unpacks_and_changes_the_default_source(rwc_root, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "notes", "zip", rwc_root)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for n in (1, 2, 3):
            archive.write(save_audio(tmp_path / "a.wav", np.zeros(800), 8000), f"RWC-P/RWC_P00{n}.wav")
    (tmp_path / "audio.zip").write_bytes(content.getvalue())
    monkeypatch.setenv("SONOFORM_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(rwc, "ANNOTATIONS", [f"{host}/notes.zip"])
        monkeypatch.setattr(rwc, "RECORDINGS", (f"{host}/audio.zip", f"md5:{'0' * 32}"))
        with pytest.raises(SonoformError, match="does not match"):
            rwc.download_rwc()
        assert SongData.default_source()[0] == "demo"
        monkeypatch.setattr(
            rwc, "RECORDINGS", (f"{host}/audio.zip", f"md5:{hashlib.md5(content.getvalue()).hexdigest()}")
        )
        rwc.download_rwc()
        server.shutdown()
    assert SongData.default_source()[0] == "rwc"
    assert len(read_songs("rwc", None, TEN)) == 3


def test_billboard_in_the_two_official_trees(tmp_path):
    for folder in ("chords/0003", "chroma/0003"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "chords/0003/salami_chords.txt").write_text(BILLBOARD_SONG)
    with pytest.raises(SonoformError, match=r"missing 0003/bothchroma\.csv"):
        read_songs("billboard", tmp_path, SEVEN)
    rows = [f",{n * 0.05}" + f",{int(n >= 100)}" * 24 for n in range(300)]
    (tmp_path / "chroma/0003/bothchroma.csv").write_text('"a, b.wav"' + "\n".join(rows))

    (song,) = read_songs("billboard", tmp_path, SEVEN)
    assert (song.id, song.artist, song.singing) == ("0003", "band", ((4, 8), (8, 12)))
    assert [(s.start, s.label, s.group) for s in song.sections] == [
        (0, "silence", "silence"),
        (0.75, "intro", "A"),
        (4, "verse", "B"),
        (12, "verse", "B"),
        (14, "inst", "Z"),
    ]
    form = load_features(song)["form"]
    assert form.shape == (75, FORM_COLUMNS)
    assert form[[23, 25], 0] == pytest.approx([0, 1])


def test_the_cache_follows_a_files_content_and_not_its_name(tmp_path):
    (tmp_path / "a.lab").write_text("0\t1\tHook\n")
    for seconds in (2, 3):
        save_audio(tmp_path / "a.wav", np.sin(np.arange(8000 * seconds)), 8000)
        assert load_features(read_songs("folder", tmp_path, ["Hook"])[0])["duration"] == pytest.approx(
            seconds
        )


def test_jobs_that_start_together_compute_a_cached_file_once():
    calls, together = [], threading.Barrier(4)

    def job(_):
        together.wait()
        return (
            cached_file("shared.txt", lambda draft: calls.append(draft.write_text("x" * 10**6)))
            .stat()
            .st_size
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(4))) == [10**6] * 4
    assert len(calls) == 1


@given(st.integers(0, 10**6))
def test_augmentation_keeps_labels_on_their_frames(seed):
    song = replace(DEMO[seed % 100], singing=((10, 40),))
    frames = np.zeros((frame_count(song.sections[-1].end), FORM_COLUMNS), np.float32)
    for section in song.sections:  # a loud pitch class for each label
        frames[round(section.start / HOP) : round(section.end / HOP), :12] = 1
        frames[round(section.start / HOP) : round(section.end / HOP), 12:24] = 100.0 * (
            section.label == "chorus A"
        )
    original = frames.copy()
    example = augment(make_example(song, frames, list(TEN)), np.random.default_rng(seed))
    targets = example.targets()
    clear = (targets["boundaries"] < 0.05) & (targets["labels"] != UNLABELLED)
    assert clear.mean() > 0.6
    np.testing.assert_array_equal(
        example.frames[clear, 12] > 1, targets["labels"][clear] == TEN.index("chorus A")
    )
    np.testing.assert_array_equal(frames, original)


def test_a_demo_song_is_what_its_version_says():
    """If this has to change, so must `GENERATOR_VERSION`, or caches would serve the old songs."""
    samples = demo_audio(0)
    assert len(samples) == 2_627_671
    assert samples[400_000::400_000] == pytest.approx(
        [-0.1293, -0.2268, 0.0094, -0.0807, -0.1772, -0.0088], abs=1e-3
    )


def test_make_is_recommended_only_in_a_clone(tmp_path, monkeypatch, request):
    monkeypatch.setenv("SONOFORM_CACHE", str(tmp_path))
    monkeypatch.chdir(request.config.rootpath)
    assert "`make data-rwc`" in SongData.default_source()[1]
    monkeypatch.chdir(tmp_path)
    assert "`sonoform download rwc`" in SongData.default_source()[1]


def test_an_annotation_in_another_encoding_is_named(tmp_path, rwc_root):
    (tmp_path / "billboard/1").mkdir(parents=True)
    (tmp_path / "billboard/1/bothchroma.csv").touch()
    for source, name in (("billboard", "1/salami_chords.txt"), ("rwc", "metadata.csv")):
        (tmp_path / source / name).write_text("# artist: Björk", encoding="latin-1")
        with pytest.raises(SonoformError, match=f"{name}:1: not UTF-8"):
            read_songs(source, tmp_path / source, SEVEN)
