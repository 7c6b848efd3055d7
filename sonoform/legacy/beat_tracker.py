"""The decoder of beat trackers from before 0.4.0, which keep the answers that they gave.

Their networks cannot rank grids, so the tracked beats are used as they are.
"""

from collections.abc import Callable

import numpy as np

from sonoform.sections.beats.grid import NO_GRID, Grid
from sonoform.sections.beats.metre import count_bars
from sonoform.sections.beats.network import Activations, BeatScores
from sonoform.sections.beats.pulse import PulseWeights, follow_pulse

WEIGHTS = PulseWeights(lean=1.6, least_activation=0.42)


def decode_legacy(
    output: Activations, bpm: float | None, score_beats: Callable[[np.ndarray], BeatScores]
) -> Grid:
    """Decode the frame network's `output`, near `bpm` if given. `score_beats` runs the beat network."""
    grids = [NO_GRID]
    for number, run in enumerate(follow_pulse(output.logits, output.tempi, bpm, WEIGHTS)):
        times = run.round(3)
        bars = count_bars(score_beats(times).places.numpy(), is_compound=False, usual_odds=1)
        grids.append(Grid(times, np.full(len(times), number), *bars, np.zeros(len(times))))
    return Grid.joined(grids)
