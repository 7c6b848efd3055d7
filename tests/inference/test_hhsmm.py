"""The HHSMM: against enumeration and closed forms, then on planted and degenerate songs."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import digamma, gammaln, logsumexp, multigammaln, softmax
from scipy.stats import chisquare, multivariate_normal

from sonoform.inference import (
    PAPER_SETTINGS,
    HHSMMSettings,
    LabelEvidence,
    fit_hhsmm,
    semimarkov,
)
from sonoform.inference.hhsmm import chord_chain, sampler, section_chain
from sonoform.inference.hhsmm.gaussians import Gaussians, whiten


def chord_paths(emissions, advance, start, end, k):
    """The log score of every way through class k's states."""
    paths = {}
    for moves in product((0, 1), repeat=end - start - 1):
        states = np.cumsum([0, *moves])
        if states[-1] < emissions.shape[2]:
            steps = np.where(moves, advance[k, states[:-1]], 1 - advance[k, states[:-1]])
            paths[tuple(states)] = (
                emissions[np.arange(start, end), k, states].sum(dtype=float) + np.log(steps).sum()
            )
    return paths


def all_forms(count, classes, longest, start=0):
    if start == count:
        yield ()
    for end, k in product(range(start + 1, min(start + longest, count) + 1), range(classes)):
        for rest in all_forms(count, classes, longest, end):
            yield ((start, end, k), *rest)


def form_score(form, chain, lower):
    order, advance = [k for *_, k in form], np.exp(lower.steps[:, chord_chain.ADVANCE])
    score = chain.initial[order[0]] + chain.transitions[order[:-1], order[1:]].sum() + chain.final[order[-1]]
    for start, end, k in form:
        score += logsumexp(list(chord_paths(lower.emissions, advance, start, end, k).values()))
        score += chain.durations[k, end - start - 1] + lower.frames[start:end, k].sum()
    return score


def random_chords(rng, classes, states, count, scale=1.0):
    advance = rng.uniform(0.2, 0.8, (classes, states))
    advance[:, -1] = 0
    return rng.normal(0, scale, (count, classes, states)).astype(np.float32), advance


# At the larger scales the reachable states lie so far below a beat's best that probabilities underflow.
@pytest.mark.parametrize("scale", [1, 100, 3000])
@pytest.mark.parametrize(("states", "count", "longest"), [(1, 4, 3), (3, 70, 5), (6, 5, 4), (2, 3, 7)])
def test_section_likelihoods_agree_with_enumeration(states, count, longest, scale):
    emissions, advance = random_chords(np.random.default_rng(count), 2, states, count, scale)
    frames = np.random.default_rng(0).normal(size=(count, 2))
    lower = chord_chain.prepare(emissions, advance, frames)
    scaled, scales = np.empty((longest, 2)), np.empty(longest)
    for t in range(count):
        chord_chain.sections_ending(lower, t, scaled, scales)
        for d in range(min(longest, t + 1)):
            expected = frames[t - d : t + 1].sum(0) + [
                logsumexp(list(chord_paths(emissions, advance, t - d, t + 1, k).values())) for k in range(2)
            ]
            # The classes share a scale, under which one may underflow if it is negligible beside the other.
            found = scaled[d] * np.exp(scales[d] - expected.max())
            np.testing.assert_allclose(found, np.exp(expected - expected.max()), rtol=1e-8, atol=1e-50)


def plain_sections(chain, table, combine, choose):
    """The total and a path, in log space. table[k, t, d] scores the class-k section from t - d to t."""
    classes, count, longest = table.shape
    enter, by_length = [chain.initial], np.full((count, longest, classes), -np.inf)
    for t in range(count):
        for d in range(min(longest, t + 1)):
            by_length[t, d] = enter[t - d] + chain.durations[:, d] + table[:, t, d]
        enter.append(combine.reduce(combine.reduce(by_length[t])[:, None] + chain.transitions))
    leave = combine.reduce(by_length, axis=1)

    path, end, onward = [], count, chain.final
    while end:
        k = choose(leave[end - 1] + onward)
        start = end - 1 - choose(by_length[end - 1, :, k])
        path.insert(0, (start, end, k))
        end, onward = start, chain.transitions[:, k]
    return combine.reduce(leave[-1] + chain.final), path


@pytest.mark.parametrize("scale", [1, 10, 30, 100, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_the_scaled_upper_chain_agrees_with_one_in_log_space(seed, scale):
    rng, (classes, count, longest) = np.random.default_rng(seed), (3, 90, 20)
    emissions, advance = random_chords(rng, classes, 4, count, scale)
    frames, table = rng.normal(0, scale, (count, classes)), np.zeros((classes, count, longest))
    for start in range(count):
        states = np.tile([0, -np.inf, -np.inf, -np.inf], (classes, 1))
        for t in range(start, min(start + longest, count)):
            states += emissions[t]
            table[:, t, t - start] = np.logaddexp.reduce(states, axis=1) + frames[start : t + 1].sum(0)
            moved = np.roll(states + np.log(advance + (advance == 0)), 1, axis=1)
            moved[:, 0] = -np.inf
            states = np.logaddexp(states + np.log(1 - advance), moved)
    durations = np.r_[-np.inf, -np.inf, rng.normal(0, scale, longest - 2)]
    initial, final, *transitions = np.log(rng.dirichlet(np.full(classes, 0.1), classes + 2) + 1e-30)
    chain = semimarkov.Chain(
        initial, np.array(transitions), final, np.tile(durations, (classes, 1)), np.full(classes, -np.inf)
    )
    lower = chord_chain.prepare(emissions, advance, frames)
    _, best = plain_sections(chain, table, np.maximum, np.argmax)
    np.testing.assert_array_equal(section_chain.choose_sections(chain, lower, None), best)

    ours, theirs = np.random.default_rng(seed), np.random.default_rng(seed)
    total, sample = plain_sections(
        chain, table, np.logaddexp, lambda scores: np.searchsorted(softmax(scores).cumsum(), theirs.random())
    )
    assert section_chain.log_evidence(chain, lower) == pytest.approx(total, abs=1e-8)
    np.testing.assert_array_equal(section_chain.choose_sections(chain, lower, ours), sample)


def test_sections_have_the_posterior_frequencies():
    rng = np.random.default_rng(0)
    emissions, advance = random_chords(rng, 2, 2, 4, scale=0.3)
    initial, final, durations, *transitions = rng.normal(0, 0.3, (5, 2))
    chain = semimarkov.Chain(
        initial, np.array(transitions), final, np.tile(durations, (2, 1)), np.full(2, -np.inf)
    )
    lower = chord_chain.prepare(emissions, advance, np.zeros((4, 2)))
    scores = {form: form_score(form, chain, lower) for form in all_forms(4, 2, 2)}
    samples = (section_chain.choose_sections(chain, lower, rng).tolist() for _ in range(5000))
    drawn = Counter(tuple(map(tuple, sample)) for sample in samples)
    assert chisquare([drawn[form] for form in scores], 5000 * softmax(list(scores.values()))).pvalue > 0.001


def test_chord_states_are_the_best_or_have_the_posterior_frequencies():
    rng = np.random.default_rng(0)
    emissions, advance = random_chords(rng, 2, 3, 7, scale=0.5)
    lower, sections = (
        chord_chain.prepare(emissions, advance, np.zeros((7, 2))),
        np.array([[0, 2, 0], [2, 7, 1]]),
    )
    paths = chord_paths(emissions, advance, *sections[1])
    assert tuple(chord_chain.choose_states(lower, sections, None)[2:]) == max(paths, key=paths.get)
    drawn = Counter(tuple(chord_chain.choose_states(lower, sections, rng)[2:]) for _ in range(5000))
    assert chisquare([drawn[path] for path in paths], 5000 * softmax(list(paths.values()))).pvalue > 0.001


def gaussian_wishart(rows, beta0, nu0):
    """The textbook posterior (mean, beta, inverse scale, nu) under a prior of mean 0 and scale I / nu0."""
    beta = beta0 + len(rows)
    mean = rows.sum(0) / beta
    return (
        mean,
        beta,
        nu0 * np.eye(rows.shape[1]) + rows.T @ rows - beta * np.outer(mean, mean),
        nu0 + len(rows),
    )


def test_gaussians_follow_their_conjugate_posterior():
    rng = np.random.default_rng(0)
    features, owners = rng.normal(size=(12, 3)) @ rng.normal(size=(3, 3)) + 5, np.repeat([0, 1], [8, 4])
    gaussians, rows = Gaussians(features, 3, 0.5, 5.0), whiten(features)
    np.testing.assert_allclose(np.cov(rows.T, bias=True), np.eye(3), atol=1e-9)
    draws = np.array([gaussians.log_densities(owners, rng).T for _ in range(4000)])
    for g in range(3):
        mean, beta, inverse, nu = gaussian_wishart(rows[owners == g], 0.5, 5.0)
        at_means = multivariate_normal(mean, inverse / nu).logpdf(rows) + 1.5 * np.log(2 * np.pi)
        np.testing.assert_allclose(gaussians.log_densities(owners, None)[:, g], at_means, atol=1e-4)
        expected = at_means + (digamma((nu - np.arange(3)) / 2).sum() + 3 * np.log(2 / nu) - 3 / beta) / 2
        assert (np.abs(draws[:, g].mean(0) - expected) < 4 * draws[:, g].std(0) / 4000**0.5).all()


@pytest.mark.parametrize("seed", range(4))
def test_both_chains_together_agree_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = sampler.Sampler(*rng.normal(size=(2, 6, 2)), classes=2, chord_states=3, lengths=np.full(4, 0.25))
    state = model.start(None, rng)
    chain, lower = model.chains(state, rng)
    scores = {form: form_score(form, chain, lower) for form in all_forms(6, 2, 4)}
    assert section_chain.log_evidence(chain, lower) == pytest.approx(
        logsumexp(list(scores.values())), abs=1e-8
    )
    np.testing.assert_array_equal(
        section_chain.choose_sections(chain, lower, None), max(scores, key=scores.get)
    )


def test_gibbs_sweeps_visit_forms_as_often_as_the_exact_posterior_says(monkeypatch):
    """Every parameter is integrated out by hand, which needs a true joint: a duration power of 1."""
    beta0, nu0, count = 1.0, 3.0, 3
    weak = {
        "DURATION_POWER": 1,
        "DURATION_PRIOR": 2,
        "CHROMA_PRIOR": (beta0, nu0),
        "MFCC_PRIOR": (beta0, nu0),
    }
    for name, value in weak.items():
        monkeypatch.setattr(sampler, name, value)
    rng = np.random.default_rng(0)
    chroma, mfcc = rng.normal(size=(2, count, 1))

    def marginal(features, owners):
        total = 0
        for g in set(owners):
            _, beta, inverse, nu = gaussian_wishart(whiten(features)[owners == g], beta0, nu0)
            total += multigammaln(nu / 2, 1) - multigammaln(nu0 / 2, 1) + np.log(beta0 / beta) / 2
            total += (nu0 * np.log(nu0) - nu * np.linalg.slogdet(inverse)[1]) / 2
        return total

    def urn(draws, size):
        counts = np.bincount(np.array(draws, int), minlength=size)
        return gammaln(1 + counts).sum() + gammaln(size) - gammaln(size + len(draws))

    exact = Counter()
    for form in all_forms(count, 2, 3):
        order, lengths = np.array([k for *_, k in form]), [end - start for start, end, _ in form]
        classes = np.repeat(order, lengths)
        score = marginal(mfcc, classes) + sum(urn(order[1:][order[:-1] == k], 2) for k in range(2))
        score += gammaln(2 / 3 + np.bincount(lengths, minlength=4)[1:]).sum() - gammaln(2 + len(form))
        for paths in product(*(chord_paths(np.zeros((count, 2, 2)), np.full((2, 2), 0.5), *s) for s in form)):
            moves = [
                (k, b) for k, path in zip(order, paths, strict=True) for a, b in pairwise(path) if a == 0
            ]
            lower = sum(urn([b for j, b in moves if j == k], 2) for k in range(2))
            key = tuple(lengths), tuple(order == order[0])
            exact[key] += np.exp(score + lower + marginal(chroma, 2 * classes + np.concatenate(paths)))

    model = sampler.Sampler(chroma, mfcc, classes=2, chord_states=2, lengths=np.full(3, 1 / 3))
    state, visits = model.start(None, rng), Counter()
    for _ in range(8000):
        state = model.step(state, rng)
        start, end, order = state.sections.T
        visits[tuple(end - start), tuple(order == order[0])] += 1 / 8000
    for key, weight in exact.items():
        assert visits[key] == pytest.approx(weight / exact.total(), abs=0.02)


def planted(seed, order="ABCABCDC", lengths=(16, 32, 32, 8), timbre=1.0):
    """A song whose classes each have a timbre and a chord every two beats."""
    rng = np.random.default_rng(seed)
    progressions, timbres = rng.normal(size=(4, 16, 12)), timbre * rng.normal(size=(4, 12))
    classes = ["ABCD".index(letter) for letter in order]
    chroma = np.vstack([progressions[k].repeat(2, 0)[: lengths[k]] for k in classes])
    mfcc = np.vstack([np.tile(timbres[k], (lengths[k], 1)) for k in classes])
    edges = np.cumsum([0] + [lengths[k] for k in classes]).tolist()
    truth = tuple(zip(edges, edges[1:], classes, strict=False))
    return chroma + rng.normal(0, 0.5, chroma.shape), mfcc + rng.normal(0, 0.7, mfcc.shape), truth


def assert_covers(fit, count):
    assert [segment.start for segment in fit.segments] + [count] == [0] + [
        segment.end for segment in fit.segments
    ]
    assert all(0 < segment.end - segment.start <= 40 for segment in fit.segments)
    assert len(fit.confidences) == len(fit.segments) and all(0 < value <= 1 for value in fit.confidences)


@pytest.mark.parametrize("seed", range(5))
def test_recovers_a_planted_form(seed):
    chroma, mfcc, truth = planted(seed)
    assert fit_hhsmm(chroma, mfcc, seed).segments == truth


def test_chords_alone_tell_sections_apart():
    chroma, mfcc, truth = planted(0, "ABACBBCA", (32, 32, 16), timbre=0)
    assert fit_hhsmm(chroma, mfcc).segments == truth


@pytest.mark.parametrize("seed", range(3))
def test_recovers_unusual_lengths_that_other_songs_have(seed):
    chroma, mfcc, truth = planted(seed, "ABCBDACC", (21, 27, 14, 9))
    counts = 1 + 50 * np.isin(np.arange(1, 41), (9, 14, 16, 21, 27, 32))
    assert fit_hhsmm(chroma, mfcc, duration_counts=counts).segments == truth


def test_without_chroma_only_timbre_counts():
    chroma, mfcc, truth = planted(0)
    fits = [fit_hhsmm(rows, mfcc, settings=HHSMMSettings(chroma=False)) for rows in (chroma, chroma[::-1])]
    assert fits[0] == fits[1]
    assert [segment.end for segment in fits[0].segments] == [end for _, end, _ in truth]


def test_the_duration_prior_decides_where_nothing_else_does():
    counts = 1000 * (np.arange(1, 101) == 10)
    fit = fit_hhsmm(*np.random.default_rng(0).normal(size=(2, 100, 12)), duration_counts=counts)
    assert [segment.end for segment in fit.segments] == list(range(10, 101, 10))


def test_the_hybrid_names_sections_and_outvotes_a_noisy_network():
    chroma, mfcc, truth = planted(0)
    names = np.array([3, 0, 4, 1])
    right = np.concatenate([np.full(end - start, names[k]) for start, end, k in truth])
    scores = 2 * np.eye(5)[right] + np.random.default_rng(0).normal(size=(len(right), 5))
    assert np.mean(scores.argmax(1) == right) < 0.85
    fit = fit_hhsmm(chroma, mfcc, labels=LabelEvidence(scores, np.ones(5), np.ones((5, 5)), np.ones(5)))
    assert fit.segments == tuple((start, end, names[k]) for start, end, k in truth)


def test_the_hybrid_follows_label_priors_where_nothing_else_speaks():
    first, _, last = 1000 * np.eye(3)
    labels = LabelEvidence(np.zeros((96, 3)), first, 1000 * np.eye(3, k=1), last)
    fit = fit_hhsmm(*np.random.default_rng(0).normal(size=(2, 96, 12)), labels=labels)
    assert [segment.cluster for segment in fit.segments] == [0, 1, 2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [HHSMMSettings(), PAPER_SETTINGS], ids=["default", "paper"])
@pytest.mark.parametrize("count", [0, 1, 2, 5, 41, 300])
def test_degenerate_features_give_a_valid_form(count, settings):
    noise = np.random.default_rng(count).normal(size=(count, 12))
    spike = noise + 1e9 * (np.arange(count) == 3)[:, None]
    for features in (
        np.zeros_like(noise),
        np.full_like(noise, 0.1),
        noise[:, [0] * 12],
        1e300 * noise,
        spike,
    ):
        assert_covers(fit_hhsmm(features, features, settings=settings), count)


def test_ten_thousand_beats():
    chroma, mfcc, truth = planted(0, "ABCDBDCA" * 57)
    fit = fit_hhsmm(chroma, mfcc)
    assert_covers(fit, len(chroma))
    assert fit.segments == truth


def test_a_seed_gives_one_result_in_any_thread():
    songs = np.random.default_rng(0).normal(size=(4, 2, 150, 12))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda song: fit_hhsmm(*song), songs)) == [fit_hhsmm(*song) for song in songs]


def test_bad_input_is_named():
    good = np.ones((8, 12))
    with pytest.raises(ValueError, match=r"mfcc has shape \(7, 12\), not \(8, any\)"):
        fit_hhsmm(good, good[1:])
    with pytest.raises(ValueError, match="chroma holds nan"):
        fit_hhsmm(good * np.nan, good)
    with pytest.raises(ValueError, match="not a count"):
        fit_hhsmm(good, good, duration_counts=-np.ones(3))
    with pytest.raises(ValueError, match="must be positive"):
        HHSMMSettings(restarts=0)


def test_no_kernel_is_given_an_index_outside_its_arrays():
    emissions, advance = random_chords(np.random.default_rng(0), 2, 3, 7)
    with pytest.raises(ValueError, match=r"frames has shape \(6, 2\), not \(7, 2\)"):
        chord_chain.prepare(emissions, advance, np.zeros((6, 2)))
    lower = chord_chain.prepare(emissions, advance, np.zeros((7, 2)))
    with pytest.raises(ValueError, match="cover 9 beats, not 7"):
        chord_chain.choose_states(lower, np.array([[0, 9, 0]]), None)
    with pytest.raises(ValueError, match=r"the section \(0, 7, 2\)"):
        chord_chain.choose_states(lower, np.array([[0, 7, 2]]), None)
    with pytest.raises(ValueError, match=r"initial has shape \(3,\), not \(2,\)"):
        section_chain.log_evidence(semimarkov.markov_chain(np.zeros(3), np.zeros((3, 3)), np.zeros(3)), lower)
    with pytest.raises(ValueError, match="owners holds 2, but there are 2 Gaussians"):
        Gaussians(np.eye(3), 2, 1.0, 5.0).log_densities(np.arange(3), None)
