"""The beat tracker: from a recording's spectrograms to its beats and bars.

1. The frame network gives beat and tempo activations, in which `pulse` follows the beats.
2. `constant_tempo` replaces them by a constant tempo wherever one fits them.
3. `metrical_level` settles half or double time and the offbeat, with the beat network.
4. `metre` counts the bars.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from sonoform.models.files import load_model, load_tensors, model_path
from sonoform.sections.beats.constant_tempo import Passage, find_passages
from sonoform.sections.beats.grid import NO_GRID, Grid
from sonoform.sections.beats.metre import Bars, count_bars, divides_in_three
from sonoform.sections.beats.metrical_level import REGRIDS, SAME_LEVEL, choose_grids
from sonoform.sections.beats.network import (
    BEAT_DILATIONS,
    FRAME_RATE,
    TEMPO_HOP,
    Activations,
    BeatNetwork,
    BeatScores,
)
from sonoform.sections.beats.pulse import follow_pulse
from sonoform.sections.features.spectra import Spectra, spectral_flux
from sonoform.sections.sliding_window import sliding_window

TASK = "beats"
WINDOW = 600  # rows of `TEMPO_HOP` frames in a sliding window
CONTEXT = 40  # rows on either side of it: the network's receptive field

QUIET = -7.5  # natural log of the power in a frame's loudest band, relative to the mean: 33 dB down
SHORTEST_SILENCE = 4.0  # seconds of quiet, on either side of which beats are tracked separately
SHORTEST_PAUSE = 0.7  # seconds of quiet, after which a new song may start
ONSET_SLACK = 0.05  # seconds by which a beat may come before the first sound
LONGEST_JOIN = 2.5  # beats between two passages of one run
NEW_TEMPO = 0.1  # natural log of the ratio from which two passages have their bars counted separately


@dataclass
class BeatTracker:
    """A trained network with its decoder."""

    network: BeatNetwork

    @classmethod
    def load(cls, model: str | Path | None = None) -> "BeatTracker":
        """Read a `model` file or run folder, or with None the shipped tracker."""
        path = model_path(model, TASK)
        tensors, about = load_model(path, TASK)
        network = BeatNetwork(about["width"], about.get("beat_dilations", BEAT_DILATIONS))
        load_tensors(network, tensors, path)
        return cls(network.eval())

    def __call__(self, mel: np.ndarray, pitch: np.ndarray, bpm: float | None = None) -> Grid:
        """Track a recording.

        Args:
            mel: (frames, MEL_BANDS) as in `Spectra`.
            pitch: (pitch frames, PITCHES) likewise.
            bpm: The approximate tempo in beats a minute, if known. It settles half or double time.

        Returns:
            The beats and bars. Where there is no pulse there are none.
        """
        return self.decode(self.predict_frames(mel), pitch, bpm)

    @torch.inference_mode()
    def predict_frames(self, mel: np.ndarray) -> Activations:
        """Run the frame network over (frames, MEL_BANDS) `mel`."""

        def predict(window: np.ndarray) -> list[np.ndarray]:
            frames = torch.from_numpy(window).to(self.network.bands.device)
            scores = self.network(frames[None])
            outputs = [scores.beats[0], scores.tempi[0].softmax(1), scores.states[0]]
            outputs += [spectral_flux(frames), frames.amax(1) < QUIET]
            return [output.cpu().numpy() for output in outputs]

        logits, tempi, states, flux, is_quiet = sliding_window(predict, mel, WINDOW, CONTEXT, TEMPO_HOP)
        return Activations(logits[: len(mel)], tempi, states, flux[: len(mel)], is_quiet[: len(mel)])

    @torch.inference_mode()
    def score_beats(
        self, times: np.ndarray, output: Activations, pitch: np.ndarray, with_rhythm: bool = True
    ) -> BeatScores:
        """Run the beat network on beats at `times` in seconds, and return probabilities on the CPU."""
        edges = np.append(times, 2 * times[-1] - times[-2]).astype(np.float32)
        states, notes, beats, counts = (
            torch.from_numpy(array).to(self.network.bands.device)[None]
            for array in (output.states, pitch, edges, np.array(len(times)))
        )
        places, grid = self.network.score_beats(states, notes, beats, counts, with_rhythm)
        return BeatScores(places[0].softmax(1).cpu(), grid[0].sigmoid().cpu())

    def decode(self, output: Activations, pitch: np.ndarray, bpm: float | None = None) -> Grid:
        """Find the grid in the `output` of `predict_frames`. `pitch` and `bpm` are as in a call."""
        if not self.network.ranks_grids:
            from sonoform.legacy.beat_tracker import decode_legacy  # only old models need it

            return decode_legacy(output, bpm, lambda times: self.score_beats(times, output, pitch))

        def score_grid(times: np.ndarray) -> np.ndarray:
            return self.score_beats(times, output, pitch).grid.numpy()

        grids = [NO_GRID]
        run = 0
        for start, end, pauses in _sounding_spans(output.is_quiet):
            if runs := _runs_between(start, end, output, bpm):
                passages = find_passages(runs, output.beats)
                passages = choose_grids(passages, output, score_grid, pauses, SAME_LEVEL if bpm else REGRIDS)
                # A line or another phase can put a beat outside the sound.
                passages = [Passage(_between(times, start, end), tempo) for times, tempo in passages]
                for times, tempi, starts_run in _joined(passages):
                    run += starts_run
                    bars = self._find_bars(times, output, pitch)
                    grids.append(Grid(times.round(3), np.full(len(times), run - 1), *bars, tempi))
        return Grid.joined(grids)

    def _find_bars(self, times: np.ndarray, output: Activations, pitch: np.ndarray) -> Bars:
        """Count a passage's bars. Harmony is also scored alone, as drums often match on beats 1 and 3."""
        votes = [self.score_beats(times, output, pitch, with_rhythm).places for with_rhythm in (True, False)]
        return count_bars(torch.stack(votes).mean(0).numpy(), divides_in_three(times, output.flux))


@cache
def shipped_tracker() -> BeatTracker:
    """The tracker in the package, which is loaded once."""
    return BeatTracker.load()


def track_beats(spectra: Spectra, bpm: float | None = None) -> Grid:
    """Find a recording's beats and bars with the shipped tracker. `bpm` is its rough tempo, if known."""
    return NO_GRID if spectra.silent else shipped_tracker()(spectra.mel, spectra.pitch, bpm)


def _sounding_spans(is_quiet: np.ndarray) -> list[tuple[float, float, np.ndarray]]:
    """The start and end of each span between silences, and the ends of the pauses in it, all in seconds."""
    sounding = np.flatnonzero(~is_quiet) / FRAME_RATE
    spans = []
    for span in np.split(sounding, np.flatnonzero(np.diff(sounding) > SHORTEST_SILENCE) + 1):
        if len(span):
            spans.append((span[0], span[-1], span[1:][np.diff(span) > SHORTEST_PAUSE]))
    return spans


def _runs_between(start: float, end: float, output: Activations, bpm: float | None) -> list[np.ndarray]:
    """Follow the pulse from `start` to `end` seconds, as if the recording held nothing else."""
    first = max(int((start - ONSET_SLACK) * FRAME_RATE), 0) // TEMPO_HOP
    last = int(end * FRAME_RATE) // TEMPO_HOP + 1
    logits = output.logits[first * TEMPO_HOP : last * TEMPO_HOP]
    runs = []
    for run in follow_pulse(logits, output.tempi[first:last], bpm):
        runs.append(_between(run + first * TEMPO_HOP / FRAME_RATE, start, end))
    return [run for run in runs if len(run) > 1]


def _between(times: np.ndarray, start: float, end: float) -> np.ndarray:
    """The beats of a sound that lasts from `start` to `end` seconds."""
    return times[(times > start - ONSET_SLACK) & (times <= end)].clip(min=0)


def _joined(passages: list[Passage]) -> list[tuple[np.ndarray, np.ndarray, bool]]:
    """Join passages that go on at about one tempo, so that their bars are counted together.

    Returns:
        For each group its beats, their constant tempi or 0, and whether it follows a gap.
    """
    groups: list[tuple[np.ndarray, np.ndarray, bool]] = []
    for times, bpm in passages:
        if len(times) < 2:
            continue
        period = times[1] - times[0]
        if not groups:
            groups.append((times, np.full(len(times), bpm), True))
            continue
        earlier, tempi, starts_run = groups[-1]
        earlier_period = earlier[-1] - earlier[-2]
        times = times[times - earlier[-1] > min(period, earlier_period) / 2]
        if len(times) < 2:
            continue
        gap = (times[0] - earlier[-1]) / max(period, earlier_period)
        if gap > LONGEST_JOIN or abs(np.log(period / earlier_period)) > NEW_TEMPO:
            groups.append((times, np.full(len(times), bpm), gap > LONGEST_JOIN))
            continue
        if round(gap) == 2:  # moving a passage to another phase can lose its first beat
            times = np.append((earlier[-1] + times[0]) / 2, times)
        groups[-1] = (np.append(earlier, times), np.append(tempi, np.full(len(times), bpm)), starts_run)
    return groups
