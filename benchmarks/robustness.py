"""The shipped section model on changed audio: `python -m benchmarks.robustness RWC`.

The songs are the ten test songs of rwc-midi's fold 0. Times are scaled back before scoring.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.signal import butter, resample_poly, sosfilt
from torchaudio.functional import phase_vocoder

from sonoform.datamodules.fluidsynth import SOUND_FONT
from sonoform.datamodules.songs.features import load_features, song_grid
from sonoform.datamodules.songs.sources.table import read_songs
from sonoform.datamodules.songs.splits import assign_folds
from sonoform.lightning_modules.runner.tables import table_text
from sonoform.sections.analysis import SectionFinder
from sonoform.sections.features.form import TIMBRE, VOICE
from sonoform.sections.features.spectra import RATE
from sonoform.sections.metrics import mean_scores, score_song


def faster(samples, rate, size=1024):
    """`samples` at `rate` times the speed and the same pitch."""
    window = torch.hann_window(size)
    spectrum = torch.stft(torch.as_tensor(samples).float(), size, window=window, return_complex=True)
    advance = torch.linspace(0, torch.pi * size / 4, len(spectrum))[:, None]
    return torch.istft(phase_vocoder(spectrum, rate, advance), size, window=window).numpy()


CHANGES = {
    "as rendered": lambda x: x,
    "300 to 3,400 Hz only": lambda x: sosfilt(butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), x),
    "white noise at 10 dB SNR": lambda x: x + np.random.default_rng(0).normal(0, x.std() / 10**0.5, len(x)),
    "20% faster": lambda x: faster(x, 1.2),
    "3 semitones up": lambda x: resample_poly(faster(x, 16 / 19), 16, 19),
}


def score(finder, song, change):
    """The scores of a song after one of `CHANGES`."""
    samples = np.concatenate(list(song.sound()))
    changed = change(samples).astype(np.float32)
    scale = len(samples) / len(changed)
    sections = finder([changed[None]]).sections
    return score_song(song.sections, [replace(s, start=s.start * scale, end=s.end * scale) for s in sections])


def without_cues(model, folder):
    """A row of mean scores on an annotated folder for each cue that is withheld."""
    songs = read_songs("folder", folder, model.labels)
    for name, columns in (("nothing", slice(0)), ("singing", VOICE), ("timbre", TIMBRE)):
        scores = []
        for song in songs:
            features = load_features(song)
            features["form"][:, columns] = 0
            sections, _ = model.analyse(features["form"], float(features["duration"]), song_grid(song), None)
            scores.append(score_song(song.sections, sections))
        yield {"withheld": name} | mean_scores(scores)


def without_loop_rules(finder, folder):
    """Rows of mean scores on songs of one loop, made from a folder of music, with and without their rules."""
    songs = read_songs("loops", folder, finder.labels)
    for loop_rules in (False, True):
        finder.model.loop_rules = loop_rules
        scores = [score(finder, song, CHANGES["as rendered"]) for song in songs]
        yield {"loop rules": loop_rules} | mean_scores(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--font", type=Path, help="also try a sound font that the model was not trained on")
    parser.add_argument("--songs", type=Path, help="also score this annotated folder with cues withheld")
    parser.add_argument("--loops", type=Path, help="also score tracks of one loop, made from this folder")
    options = parser.parse_args()
    finder = SectionFinder()
    cases = [(name, SOUND_FONT, change) for name, change in CHANGES.items()]
    if options.font:
        cases.append((options.font.stem, options.font, CHANGES["as rendered"]))
    rows = []
    for name, font, change in cases:
        songs = read_songs("rwc-midi", options.root, finder.labels, font)
        test = assign_folds(songs).split(fold=0).test
        rows.append({"audio": name} | mean_scores([score(finder, song, change) for song in test]))
    if options.songs:
        withheld = list(without_cues(finder.model, options.songs))
        print(table_text(f"{options.songs.name}, with cues withheld", withheld))
    if options.loops:
        print(table_text("Tracks of one loop", list(without_loop_rules(finder, options.loops))))
    print(table_text("rwc-midi, the test songs of fold 0, seven labels", rows))


if __name__ == "__main__":
    main()
