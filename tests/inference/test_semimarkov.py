"""The semi-Markov chain against full enumeration of tiny problems."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from sonoform.inference.semimarkov import Chain, Segment, forward, markov_chain, posteriors, viterbi


def random_problem(rng, count, classes, longest, forbidden=0.0, scale=1.0):
    def draw(*shape):
        return np.where(rng.random(shape) < forbidden, -np.inf, scale * rng.normal(size=shape))

    chain = Chain(draw(classes), draw(classes, classes), draw(classes), draw(classes, longest), draw(classes))
    return chain, draw(count, classes), draw(count)


def all_paths(count, classes, start=0):
    if start == count:
        yield ()
    for end in range(start + 1, count + 1):
        for k in range(classes):
            for rest in all_paths(count, classes, end):
                yield (Segment(start, end, k), *rest)


def path_score(path, chain, frames, boundaries):
    longest = chain.durations.shape[1]
    total = chain.initial[path[0].cluster] + chain.final[path[-1].cluster]
    for n, (start, end, k) in enumerate(path):
        if n:
            total += chain.transitions[path[n - 1].cluster, k] + boundaries[start]
        total += frames[start:end, k].sum()
        if end - start > longest:
            total += chain.durations[k, -1] + (end - start - longest) * chain.tail[k]
        else:
            total += chain.durations[k, end - start - 1]
    return total


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    count, classes, longest = rng.integers(1, 7), rng.integers(1, 4), rng.integers(1, 6)
    problem = random_problem(rng, count, classes, longest, seed % 3 * 0.1, rng.choice([1, 1000]))
    scores = {path: path_score(path, *problem) for path in all_paths(count, classes)}
    if max(scores.values()) == -np.inf:
        for function in (viterbi, forward, posteriors):
            with pytest.raises(ValueError, match="forbid every path"):
                function(*problem)
        return
    total = logsumexp(list(scores.values()))
    frames = np.zeros((count, classes))
    for path, score in scores.items():
        for start, end, k in path:
            frames[start:end, k] += np.exp(score - total)

    assert scores[tuple(viterbi(*problem))] == pytest.approx(max(scores.values()), abs=1e-9)
    assert forward(*problem).total == pytest.approx(total, abs=1e-9)
    np.testing.assert_allclose(posteriors(*problem), frames, atol=1e-9)


def test_a_markov_chain_has_the_textbook_evidence():
    rng = np.random.default_rng(0)
    initial, final, transitions, frames = rng.random(3), rng.random(3), rng.random((3, 3)), rng.random((5, 3))
    alpha = initial * frames[0]
    for frame in frames[1:]:
        alpha = alpha @ transitions * frame
    chain = markov_chain(np.log(initial), np.log(transitions), np.log(final))
    assert forward(chain, np.log(frames)).total == pytest.approx(np.log(alpha @ final))


def test_a_long_input_keeps_its_precision_and_its_long_segments():
    truth = [Segment(0, 20_000, 1), Segment(20_000, 20_007, 0), Segment(20_007, 30_000, 2)]
    frames = np.random.default_rng(0).normal(-30, 1, (30_000, 3))
    for start, end, k in truth:
        frames[start:end, k] += 20
    chain = Chain(np.zeros(3), np.full((3, 3), -30.0), np.zeros(3), np.zeros((3, 50)), np.zeros(3))
    assert viterbi(chain, frames) == truth
    np.testing.assert_allclose(posteriors(chain, frames).sum(1), 1, atol=1e-5)


def test_no_frames_give_no_segments():
    chain = random_problem(np.random.default_rng(0), 1, 2, 3)[0]
    assert viterbi(chain, np.zeros((0, 2))) == []
    assert posteriors(chain, np.zeros((0, 2))).shape == (0, 2)


def test_bad_scores_are_named():
    chain, frames, *_ = random_problem(np.random.default_rng(0), 4, 2, 3)
    with pytest.raises(ValueError, match=r"tail has shape \(3,\), not \(2,\)"):
        viterbi(replace(chain, tail=np.zeros(3)), frames)
    with pytest.raises(ValueError, match="frames holds nan"):
        viterbi(chain, frames * np.nan)
