"""Saved results and exports are made again only when their version changes, so outputs may not change alone.

After raising a version in sonoform/versions.py, or shipping new weights, record the outputs again:

    python -m tests.test_golden
"""

import json
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pytest

import sonoform
from sonoform import analysers, exports
from sonoform.analysers import Analyser
from sonoform.cli import main
from sonoform.files import digest, file_digest
from sonoform.results import Caption, Event, Section, SongForm, spans_of
from sonoform.results.serialization import to_json
from sonoform.versions import EXPORTS_VERSION, __version__
from tests import band, singer

GOLDEN = Path(__file__).with_name("golden.json")
TOLERANCE = 0.03  # in seconds, confidence and bpm: processors round differently
TEXT_FORMATS = "lab,jams,csv,vtt,reaper,raven,midi,library,rekordbox"


def spans(result):
    return [
        value for span in spans_of(result) for value in (span.start, span.end, span.label, span.confidence)
    ]


def sections_output():
    samples = band.play(np.arange(0.3, 40, 0.5))
    samples[16 * band.RATE : 32 * band.RATE] += singer.sing(16)[: 16 * band.RATE]
    form = sonoform.find_sections(samples, band.RATE)
    return [*spans(form), form.bpm, form.metre, len(form.beats), *form.downbeats]


def caption_output():
    sounds = [singer.rain(4), np.zeros(singer.RATE), singer.siren(4), singer.sing(4, spoken=True)]
    # Load a fresh model in float32, since 8-bit kernels differ between processors and can move a boundary.
    with (
        mock.patch("torch.cpu.get_capabilities", return_value={}),
        mock.patch("sonoform.analysers._load", analysers._load.__wrapped__),
    ):
        result = sonoform.caption(np.concatenate(sounds), singer.RATE)
    return [*spans(result), result.caption]


def exports_output():
    beats = tuple(0.25 + 0.5 * number for number in range(40))
    parts = (Section(0, 8.25, "verse", "A", 0.5), Section(8.25, 20, "chorus", "B", 0.75))
    results = {
        "song": SongForm("/music/song.mp3", 20, parts, (), 120, beats, beats[::4]),
        "yard": Caption("/field/yard.wav", 5, "A dog barks.", (Event(1, 2, "dog", 0.5, -30),)),
    }
    with TemporaryDirectory() as folder, chdir(folder):
        Path("out").mkdir()
        for name, result in results.items():
            Path(f"out/{name}.json").write_text(json.dumps(to_json(result)))
        assert main(["export", "out", "--out", "out", "--format", TEXT_FORMATS]) == 0
        files = {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}
    digests = {
        name: digest(content.replace(__version__.encode(), b"").hex()) for name, content in files.items()
    }
    templates = sorted(Path(exports.__file__).with_name("templates").iterdir())
    digests["templates"] = digest(*map(file_digest, templates))
    return [f"{name} {digests[name]}" for name in sorted(digests)]


KINDS = {
    "sections": (lambda: Analyser("sections", None, "joint").key, sections_output),
    "caption": (lambda: Analyser("caption", None, "en").key, caption_output),
    "exports": (lambda: EXPORTS_VERSION, exports_output),
}


@pytest.mark.parametrize("kind", KINDS)
def test_an_output_changes_only_with_its_version(kind):
    version, output = KINDS[kind]
    golden = json.loads(GOLDEN.read_bytes())[kind]
    assert version() == golden["version"], "record the new version: python -m tests.test_golden"
    assert output() == pytest.approx(golden["output"], abs=TOLERANCE), "raise its version in versions.py"


def record():
    goldens = json.loads(GOLDEN.read_bytes())
    for kind, (version, output) in KINDS.items():
        if goldens.get(kind, {}).get("version") != version():
            values = [round(value, 3) if isinstance(value, float) else value for value in output()]
            goldens[kind] = {"version": version(), "output": values}
            print(f"recorded {kind}", file=sys.stderr)
    lines = [f'"{kind}": {json.dumps(golden, ensure_ascii=False)}' for kind, golden in goldens.items()]
    GOLDEN.write_text("{\n" + "\n,\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    record()
