"""The semi-Markov chain against full enumeration of tiny problems."""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import chisquare

from sonoform.inference.semimarkov import Chain, Segment, log_evidence, posteriors, sample, viterbi


def random_problem(rng, count, classes, longest, forbidden=0.0, scale=1.0):
    def draw(*shape):
        return np.where(rng.random(shape) < forbidden, -np.inf, scale * rng.normal(size=shape))

    chain = Chain(draw(classes), draw(classes, classes), draw(classes), draw(classes, longest), draw(classes))
    return chain, draw(count, classes), draw(count), draw(classes, count, longest)


def all_paths(count, classes, start=0):
    if start == count:
        yield ()
    for end in range(start + 1, count + 1):
        for k in range(classes):
            for rest in all_paths(count, classes, end):
                yield (Segment(start, end, k), *rest)


def path_score(path, chain, frames, boundaries, segments):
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
            total += 0 if segments is None else segments[k, end - 1, end - start - 1]
    return total


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    count, classes, longest = rng.integers(1, 7), rng.integers(1, 4), rng.integers(1, 6)
    *problem, segments = random_problem(rng, count, classes, longest, seed % 3 * 0.1, rng.choice([1, 1000]))
    problem.append(segments if seed % 2 else None)
    scores = {path: path_score(path, *problem) for path in all_paths(count, classes)}
    if max(scores.values()) == -np.inf:
        for function in (viterbi, posteriors):
            with pytest.raises(ValueError, match="forbid every path"):
                function(*problem)
        return
    total = logsumexp(list(scores.values()))
    frames, starts = np.zeros((2, count, classes))
    for path, score in scores.items():
        for start, end, k in path:
            frames[start:end, k] += np.exp(score - total)
            starts[start, k] += np.exp(score - total)

    assert scores[tuple(viterbi(*problem))] == pytest.approx(max(scores.values()), abs=1e-9)
    assert log_evidence(*problem) == pytest.approx(total, abs=1e-9)
    found = posteriors(*problem)
    assert found.log_evidence == pytest.approx(total, abs=1e-9)
    np.testing.assert_allclose(found.frames, frames, atol=1e-9)
    np.testing.assert_allclose(found.starts, starts, atol=1e-9)


def test_samples_have_the_posterior_frequencies():
    rng = np.random.default_rng(0)
    problem = random_problem(rng, 4, 2, 2, scale=0.3)
    problem[1][2, 0] = -np.inf
    scores = {path: path_score(path, *problem) for path in all_paths(4, 2)}
    allowed = {path: np.exp(score) for path, score in scores.items() if score > -np.inf}
    drawn = Counter(tuple(sample(*problem, rng=rng)) for _ in range(5000))
    assert drawn.keys() <= allowed.keys()
    expected = np.array(list(allowed.values()))
    assert chisquare([drawn[path] for path in allowed], 5000 * expected / expected.sum()).pvalue > 0.001


def test_a_long_input_keeps_its_precision_and_its_long_segments():
    truth = [Segment(0, 20_000, 1), Segment(20_000, 20_007, 0), Segment(20_007, 30_000, 2)]
    frames = np.random.default_rng(0).normal(-30, 1, (30_000, 3))
    for start, end, k in truth:
        frames[start:end, k] += 20
    chain = Chain(np.zeros(3), np.full((3, 3), -30.0), np.zeros(3), np.zeros((3, 50)), np.zeros(3))
    assert viterbi(chain, frames) == truth
    np.testing.assert_allclose(posteriors(chain, frames).frames.sum(1), 1, atol=1e-5)


def test_no_frames_give_no_segments():
    chain = random_problem(np.random.default_rng(0), 1, 2, 3)[0]
    assert viterbi(chain, np.zeros((0, 2))) == []
    assert posteriors(chain, np.zeros((0, 2))).frames.shape == (0, 2)


def test_bad_scores_are_named():
    chain, frames, *_ = random_problem(np.random.default_rng(0), 4, 2, 3)
    with pytest.raises(ValueError, match=r"tail has shape \(3,\), not \(2,\)"):
        viterbi(replace(chain, tail=np.zeros(3)), frames)
    with pytest.raises(ValueError, match="frames holds nan"):
        viterbi(chain, frames * np.nan)


def test_kernels_run_with_nowhere_to_cache():
    # This locator serves only notebook cells, so Numba finds no folder, as when none is writable.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    script = (
        "from sonoform.inference.kernels import fast_exp; print(fast_exp(0.0), fast_exp.stats.cache_path)"
    )
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.stdout.split() == ["1.0", "None"], result.stderr
