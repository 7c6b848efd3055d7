"""A semi-Markov chain: the best path and the posteriors, both from one recursion.

A path cuts frames 0 to T - 1 into segments and gives each one of K classes. Its log score is the sum of the
chain's terms and of two kinds of evidence. Nothing need be normalised, and -inf forbids.

Indices: t is a frame, k and j are classes, and d stands for a length of d + 1 frames, of which D are listed.
Time is O(T K (D + K)) and working memory O(T K).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sonoform.inference.checks import as_log_scores
from sonoform.inference.kernels import combine, combine_rows, kernel

ROUNDING = 1e-13  # the relative error within which two sums of the same scores are taken to be equal


@dataclass(frozen=True)
class Chain:
    """Log scores of the order and the lengths of segments."""

    initial: np.ndarray  # (K,)
    transitions: np.ndarray  # (K, K) from, to; a class may follow itself
    final: np.ndarray  # (K,)
    durations: np.ndarray  # (K, D) a length of d + 1
    tail: np.ndarray  # (K,) added to the last duration for each frame beyond D; -inf forbids longer segments


class Segment(NamedTuple):
    """Frames `start` to `end - 1`, of class `cluster`."""

    start: int
    end: int
    cluster: int


class Forward(NamedTuple):
    """The log scores of all paths up to each frame, summed or the best."""

    enter: np.ndarray  # (T, K) up to the start of a class-k segment at t, without any of its frames
    leave: np.ndarray  # (T, K) up to the end of a class-k segment whose last frame is t
    total: float  # of whole paths; if summed, the log evidence


class _Problem(NamedTuple):
    """A chain and its evidence, checked, in the one form for which the kernels are compiled."""

    initial: np.ndarray
    transitions: np.ndarray
    final: np.ndarray
    durations: np.ndarray
    tail: np.ndarray
    frames: np.ndarray
    boundaries: np.ndarray


def markov_chain(initial: np.ndarray, transitions: np.ndarray, final: np.ndarray) -> Chain:
    """An ordinary Markov chain: one in which every segment is a single frame.

    Args:
        initial: (K,) log scores of the first class.
        transitions: (K, K) log scores, from and to.
        final: (K,) log scores of the last class.
    """
    classes = len(initial)
    return Chain(
        initial, transitions, final, durations=np.zeros((classes, 1)), tail=np.full(classes, -np.inf)
    )


def viterbi(chain: Chain, frames: np.ndarray, boundaries: np.ndarray | None = None) -> list[Segment]:
    """Find the path with the highest score.

    Args:
        chain: Scores of order and length.
        frames: (T, K) the log score of frame t lying in class k.
        boundaries: (T,) the log score of a segment starting at t. Entry 0 is ignored.

    Returns:
        The segments in order, which cover all frames.

    Raises:
        ValueError: An array has the wrong shape, NaN or +inf, or every path is forbidden.
    """
    problem = _checked(chain, frames, boundaries)
    scores = _recurse(problem, best=True)
    rows = np.empty((len(frames), 3), np.int64)
    count = _backtrack(problem, scores, rows)
    return [Segment(*row) for row in reversed(rows[:count].tolist())]


def forward(chain: Chain, frames: np.ndarray, boundaries: np.ndarray | None = None) -> Forward:
    """Sum over all paths, from the first frame on.

    Args:
        chain: Scores of order and length.
        frames: (T, K) the log score of frame t lying in class k.
        boundaries: (T,) the log score of a segment starting at t. Entry 0 is ignored.

    Returns:
        The forward scores and the log evidence.

    Raises:
        ValueError: As for `viterbi`.
    """
    return _recurse(_checked(chain, frames, boundaries), best=False)


def posteriors(chain: Chain, frames: np.ndarray, boundaries: np.ndarray | None = None) -> np.ndarray:
    """Find each frame's posterior, by the forward-backward algorithm.

    Args:
        chain: Scores of order and length.
        frames: (T, K) the log score of frame t lying in class k.
        boundaries: (T,) the log score of a segment starting at t. Entry 0 is ignored.

    Returns:
        (T, K) the probability that frame t lies in class k.

    Raises:
        ValueError: As for `viterbi`.
    """
    before = forward(chain, frames, boundaries)
    # The backward pass is the forward pass of the same model with time reversed.
    reverse = Chain(chain.final, np.transpose(chain.transitions), chain.initial, chain.durations, chain.tail)
    if boundaries is not None:
        boundaries = np.roll(boundaries[::-1], 1)
    after = forward(reverse, frames[::-1], boundaries)

    starts = np.exp(before.enter + after.leave[::-1] - before.total)
    ends = np.exp(before.leave + after.enter[::-1] - before.total)
    # A frame lies in class k if such a segment has started by then, and has not ended before.
    inside = np.cumsum(starts - ends, axis=0) + ends
    return inside.clip(0, 1)


def _checked(chain: Chain, frames: np.ndarray, boundaries: np.ndarray | None) -> _Problem:
    if np.ndim(chain.durations) != 2 or not np.size(chain.durations):
        raise ValueError(f"durations has shape {np.shape(chain.durations)}, not (classes, lengths)")
    classes, longest = np.shape(chain.durations)
    count = len(frames)
    if boundaries is None:
        boundaries = np.zeros(count)
    return _Problem(
        as_log_scores("initial", chain.initial, (classes,)),
        as_log_scores("transitions", chain.transitions, (classes, classes)),
        as_log_scores("final", chain.final, (classes,)),
        as_log_scores("durations", chain.durations, (classes, longest)),
        as_log_scores("tail", chain.tail, (classes,)),
        as_log_scores("frames", frames, (count, classes)),
        as_log_scores("boundaries", boundaries, (count,)),
    )


def _recurse(problem: _Problem, best: bool) -> Forward:
    """Run the recursion, with maxima in place of sums if `best`."""
    count = len(problem.frames)
    classes, longest = problem.durations.shape
    enter = np.zeros((count, classes))
    leave = np.zeros((count, classes))
    if count == 0:
        return Forward(enter, leave, 0.0)

    # Arrays are made out here, because allocating makes a kernel much slower to compile.
    running = np.full((classes, count + longest + 1), -np.inf)
    by_class = np.empty((classes, classes))
    by_length = np.empty((classes, longest))
    _forward(problem, best, enter, leave, running, by_class, by_length)

    endings = leave[-1] + problem.final
    total = endings.max() if best else np.logaddexp.reduce(endings)
    if total == -np.inf:
        raise ValueError(f"the scores forbid every path through the {count} frames")
    return Forward(enter, leave, float(total))


@kernel
def _forward(
    problem: _Problem,
    best: bool,
    enter: np.ndarray,
    leave: np.ndarray,
    running: np.ndarray,
    by_class: np.ndarray,
    by_length: np.ndarray,
) -> None:
    """Fill `enter` and `leave`. The last three arrays are scratch space.

    running[k] holds the unfinished segments of class k, latest start first, so that a slice lines up with
    `durations`. The place after that slice gathers all that have grown longer than D.
    """
    initial, transitions, _, durations, tail, frames, boundaries = problem
    count, classes = frames.shape
    longest = durations.shape[1]
    for t in range(count):
        if t == 0:
            for k in range(classes):
                enter[t, k] = initial[k]
        else:
            for k in range(classes):
                for j in range(classes):
                    by_class[k, j] = leave[t - 1, j] + transitions[j, k]
            combine_rows(by_class, best, enter[t])
            for k in range(classes):
                enter[t, k] += boundaries[t]

        for k in range(classes):
            frame = frames[t, k]
            window = running[k, count - 1 - t :]  # window[d] started d frames ago
            window[0] = enter[t, k]
            for d in range(longest):
                window[d] += frame
                by_length[k, d] = window[d] + durations[k, d]
            if tail[k] > -np.inf:
                overlong = combine(window[longest], window[longest + 1], best) + frame + tail[k]
                window[longest] = overlong
                by_length[k, -1] = combine(by_length[k, -1], overlong + durations[k, -1], best)
        combine_rows(by_length, best, leave[t])


@kernel
def _backtrack(problem: _Problem, scores: Forward, rows: np.ndarray) -> int:
    """Write the best path into `rows` as (start, end, class), last segment first, and count its segments.

    There are no back-pointers: each choice is made again from the forward scores.
    """
    end = len(problem.frames)
    count = 0
    onward = problem.final
    while end > 0:
        # For a literal 0, Numba would compile `_best_start` a second time.
        k: int = np.intp(0)  # type: ignore[assignment]
        for j in range(len(onward)):
            if scores.leave[end - 1, j] + onward[j] > scores.leave[end - 1, k] + onward[k]:
                k = j
        start = _best_start(problem, scores, end, k)
        rows[count, 0] = start
        rows[count, 1] = end
        rows[count, 2] = k
        count += 1
        end = start
        onward = problem.transitions[:, k]
    return count


@kernel
def _best_start(problem: _Problem, scores: Forward, end: int, k: int) -> int:
    """Where the best class-k segment that ends before frame `end` starts."""
    longest = problem.durations.shape[1]
    goal = scores.leave[end - 1, k]
    best_start = end - 1
    best_score = -np.inf
    inside = 0.0
    for d in range(end):
        start = end - 1 - d
        inside += problem.frames[start, k]
        if d >= longest:
            inside += problem.tail[k]
        score = scores.enter[start, k] + inside + problem.durations[k, min(d, longest - 1)]
        if score > best_score:
            best_start = start
            best_score = score
        # Stopping at the known best keeps the whole backtrack linear in time.
        if inside == -np.inf or score >= goal - ROUNDING * (1 + abs(goal)):
            break
    return best_start
