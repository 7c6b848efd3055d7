"""Semi-Markov decoding at cuts, against enumeration and against decoding at every frame."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoform.inference.cuts import NO_BAR, Cuts, nearest_peaks, viterbi_at_cuts
from sonoform.inference.semimarkov import Chain, viterbi

LONGEST = 4


def random_chain(rng):
    shapes = (2, (2, 2), 2, (2, LONGEST), 2)
    return Chain(*(rng.normal(size=shape) for shape in shapes))


def segment_score(chain, frames, cuts, i, j, k):
    start, end = cuts.frames[[i, j]]
    edges = np.arange(len(frames) + 1).clip(start, end)
    score = np.diff(edges) @ frames[:, k] + (cuts.scores[i] if i else 0)
    if end - start > LONGEST:
        return score + chain.durations[k, -1] + chain.tail[k] * (end - start - LONGEST)
    score += chain.durations[k, max(round(end - start), 1) - 1]
    if NO_BAR in cuts.bars[[i, j]]:
        return score
    if cuts.phases[i] != cuts.phases[j]:
        return score + cuts.broken_bars
    return score + cuts.whole_bars[min(cuts.bars[j] - cuts.bars[i], len(cuts.whole_bars) - 1)]


@given(st.integers(0, 10**6), st.integers(0, 4))
def test_the_path_is_the_best_of_all(seed, inner):
    rng = np.random.default_rng(seed)
    chain = random_chain(rng)
    frames = rng.normal(size=(8, 2))
    count = inner + 2
    bars = np.where(rng.random(count) < 0.2, NO_BAR, np.cumsum(rng.integers(3, size=count)))
    places = np.r_[0, np.sort(rng.uniform(0, 8, inner)), 8]
    cuts = Cuts(places, rng.normal(1, 1, count), bars, rng.integers(2, size=count), rng.normal(0, 2, 3), -1.5)

    def score(path):
        classes = [k for _, _, k in path]
        order = sum(chain.transitions[a, b] for a, b in pairwise(classes))
        inside = sum(segment_score(chain, frames, cuts, *segment) for segment in path)
        return chain.initial[classes[0]] + order + inside + chain.final[classes[-1]]

    paths = [
        [(i, j, k) for (i, j), k in zip(pairwise([0, *chosen, count - 1]), classes, strict=True)]
        for size in range(inner + 1)
        for chosen in combinations(range(1, count - 1), size)
        for classes in product(range(2), repeat=size + 1)
    ]
    assert score(viterbi_at_cuts(chain, frames, cuts)) == pytest.approx(max(map(score, paths)))


@given(st.integers(0, 10**6))
def test_with_a_cut_at_every_frame_and_no_bars_it_is_the_plain_decoder(seed):
    rng = np.random.default_rng(seed)
    chain = random_chain(rng)
    frames = rng.normal(size=(30, 2))
    boundaries = rng.normal(-1, 1, 30)
    places = np.arange(31.0)
    cuts = Cuts(places, nearest_peaks(boundaries, places), np.full(31, NO_BAR), np.zeros(31), np.ones(1), 1)
    assert viterbi_at_cuts(chain, frames, cuts) == viterbi(chain, frames, boundaries)


def test_a_peak_between_two_cuts_goes_to_the_nearer():
    boundaries = np.array([9.0, -5, -5, -5, 2, -5, -4, -5, -5, -5])
    assert nearest_peaks(boundaries, np.array([0, 2.6, 6.2, 10]))[1:-1].tolist() == [2, -4]


@pytest.mark.parametrize("places", [[0, 5], [1, 8], [0, 4, 4, 8], [8]])
def test_cuts_must_rise_through_all_frames(places):
    zeros = np.zeros(len(places))
    cuts = Cuts(np.array(places), zeros, zeros, zeros, np.zeros(1), 0)
    with pytest.raises(ValueError, match="must rise from 0 to 8"):
        viterbi_at_cuts(random_chain(np.random.default_rng(0)), np.zeros((8, 2)), cuts)
