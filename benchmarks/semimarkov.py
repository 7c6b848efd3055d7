"""The forward pass and Viterbi beside other libraries, on the same scores: `python -m benchmarks.semimarkov`.

A missing peer is skipped. For both: `pip install scikit-learn; pip install --no-deps torch-struct chadhmm`.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch

from benchmarks.hhsmm import cpu_seconds
from sonoform.inference.semimarkov import Chain, forward, posteriors, viterbi
from sonoform.threads import set_torch_threads

Tasks = dict[str, Callable[[], object]]
SIZES = [(64, 4, 8), (512, 12, 40), (1000, 7, 200), (10_000, 64, 200)]  # frames, classes, durations
LARGEST_SCAN = 1e8  # numbers that torch-struct may hold
FORBIDDEN = -1e5  # torch-struct's own stand-in for -inf


def chadhmm(chain: Chain, frames: np.ndarray) -> Tasks:
    """Its recursion alone, without the emissions that its public calls add. It has no Viterbi."""
    from chadhmm.hsmm.BaseHSMM import BaseHSMM

    classes, longest = chain.durations.shape
    model = SimpleNamespace(
        pi=torch.from_numpy(chain.initial),
        A=torch.from_numpy(chain.transitions),
        D=torch.from_numpy(chain.durations),
        n_states=classes,
        max_duration=longest,
    )
    data = SimpleNamespace(log_probs=[torch.from_numpy(frames)], lengths=[len(frames)])
    return {"forward": lambda: BaseHSMM._forward(model, data)[0][-1, :, 0].logsumexp(0).item()}


def torch_struct(chain: Chain, frames: np.ndarray) -> Tasks:
    """Given its table of edges for free. Its scan holds T (D K)^3 numbers, so only small problems fit."""
    from torch_struct import LogSemiring, MaxSemiring, SemiMarkov

    count = len(frames)
    classes, longest = chain.durations.shape
    if count * (classes * longest) ** 3 > LARGEST_SCAN:
        return {}
    edges = np.full((1, count, longest + 1, classes, classes), FORBIDDEN)  # start, length, to, from
    sums = np.pad(frames, ((1, 0), (0, 0))).cumsum(0)
    for d in range(1, longest + 1):
        inside = sums[d:] - sums[:-d] + chain.durations[:, d - 1]
        edges[0, : len(inside), d] = inside[:, :, None] + chain.transitions.T
        edges[0, 0, d] = FORBIDDEN
        edges[0, 0, d, :, 0] = inside[0] + chain.initial
    return {
        "forward": lambda: SemiMarkov(LogSemiring).sum(torch.from_numpy(edges)).item(),
        "viterbi": lambda: SemiMarkov(MaxSemiring).marginals(torch.from_numpy(edges)),
    }


def random_problem(
    count: int, classes: int, longest: int, rng: np.random.Generator
) -> tuple[Chain, np.ndarray]:
    """A chain and (count, classes) frames, with no final scores and no tail, which the peers lack."""
    chain = Chain(
        initial=rng.normal(size=classes),
        transitions=rng.normal(size=(classes, classes)),
        final=np.zeros(classes),
        durations=rng.normal(size=(classes, longest)),
        tail=np.full(classes, -np.inf),
    )
    return chain, rng.normal(size=(count, classes))


def time_peer(
    peer: Callable[[Chain, np.ndarray], Tasks], chain: Chain, frames: np.ndarray, ours: dict[str, float]
) -> str:
    """Check that a peer agrees with us, and describe its times beside `ours`, which are in seconds."""
    try:
        tasks = peer(chain, frames)
    except ImportError as error:
        return f"skipped: {error}"
    if not tasks:
        return "skipped: too large for its memory"
    np.testing.assert_allclose(tasks["forward"](), forward(chain, frames).total, rtol=1e-6)
    cells = []
    for task, work in tasks.items():
        seconds = cpu_seconds(work, runs=2)
        cells.append(f"{task} {1e3 * seconds:.2f} ms ({seconds / ours[task]:.1f} x ours)")
    return ", ".join(cells)


def main() -> None:
    set_torch_threads(1)
    rng = np.random.default_rng(0)
    for count, classes, longest in SIZES:
        chain, frames = random_problem(count, classes, longest, rng)
        ours = {}
        for function in (forward, viterbi, posteriors):
            ours[function.__name__] = cpu_seconds(partial(function, chain, frames), runs=3)
        cells = [f"{task} {1e3 * seconds:.2f} ms" for task, seconds in ours.items()]
        print(f"{count} frames, {classes} classes, {longest} durations")
        print(f"  {'sonoform':14}{', '.join(cells)}")
        for peer in (chadhmm, torch_struct):
            print(f"  {peer.__name__:14}{time_peer(peer, chain, frames, ours)}")


if __name__ == "__main__":
    main()
