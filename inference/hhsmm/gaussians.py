"""Many full-covariance Gaussians under one Gaussian-Wishart prior that is centred on the song.

The song is whitened first, so the prior's mean is 0 and its scale W0 is I / nu0. With y = (1, x), a
Gaussian's posterior is one matrix, diag(beta0, nu0, ..., nu0) + sum(y y'), and its log density is linear in
y y'. Arrays keep the Gaussians on their last axis, which is the one that the kernels vectorise.
"""

import numpy as np

from sonoform.inference.kernels import kernel


class Gaussians:
    """`count` Gaussians over the rows of `features` (beats, dimensions), with prior strengths beta0, nu0."""

    def __init__(self, features: np.ndarray, count: int, beta0: float, nu0: float) -> None:
        rows = np.c_[np.ones(len(features)), whiten(features)]
        i, j = np.tril_indices(rows.shape[1])
        self.products = np.ascontiguousarray(rows[:, i] * rows[:, j], np.float32)  # (beats, pairs)
        self.count, self.size, self.nu0 = count, rows.shape[1], nu0
        self.prior = np.where(i == j, np.where(i == 0, beta0, nu0), 0.0)
        self.diagonal = np.flatnonzero(i == j)

    def log_densities(self, owners: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """(beats, count) log densities, up to a constant, given the Gaussian that owns each beat.

        The parameters are drawn from their posterior, or without `rng` are its means.
        """
        sums = np.tile(self.prior, (self.count, 1))
        _add_rows(sums, self.products, owners)
        scatter = sums.T.copy()
        freedom = self.nu0 + np.bincount(owners, minlength=self.count)
        # Bartlett's factor of a Wishart matrix, with the noise of the mean as its first column.
        if rng is None:
            factor = np.zeros_like(scatter)
            factor[self.diagonal] = np.sqrt(freedom)
        else:
            factor = rng.standard_normal(scatter.shape)
            factor[self.diagonal[1:]] = np.sqrt(rng.chisquare(freedom - np.arange(self.size - 1)[::-1, None]))
        weights = np.zeros_like(scatter)
        _quadratic_forms(scatter, factor, weights, self.size)
        weights[0] += np.log(factor[self.diagonal[1:]].prod(0))
        return self.products @ weights.astype(np.float32)


def whiten(features: np.ndarray) -> np.ndarray:
    """Give the rows zero mean and unit covariance. Directions in which nothing varies become zero."""
    scaled = features / (np.abs(features).max(0) + np.finfo(float).tiny)
    centred = scaled - scaled.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return centred @ axes * np.where(variances > 1e-12, variances, np.inf) ** -0.5


@kernel
def _add_rows(sums: np.ndarray, rows: np.ndarray, owners: np.ndarray) -> None:
    for t in range(len(rows)):
        for pair in range(rows.shape[1]):
            sums[owners[t], pair] += rows[t, pair]


@kernel
def _quadratic_forms(scatter: np.ndarray, factor: np.ndarray, weights: np.ndarray, size: int) -> None:
    """With L L' = scatter, turn factor into R = factor / L, and weigh y y' so as to give -|R[1:] y|^2 / 2.

    Each is a lower triangle packed row by row, with one column of the array for each Gaussian.
    """
    for i in range(size):
        row = i * (i + 1) // 2
        for j in range(i + 1):
            other = j * (j + 1) // 2
            for n in range(j):
                _add_product(scatter, row + j, -1.0, scatter, row + n, scatter, other + n)
            for g in range(scatter.shape[1]):
                if j < i:
                    scatter[row + j, g] /= scatter[other + j, g]
                else:
                    scatter[row + j, g] = np.sqrt(scatter[row + j, g])
    for i in range(1, size):
        row = i * (i + 1) // 2
        for j in range(i, -1, -1):
            other = j * (j + 1) // 2
            for g in range(scatter.shape[1]):
                factor[row + j, g] /= scatter[other + j, g]
            for n in range(j):
                _add_product(factor, row + n, -1.0, factor, row + j, scatter, other + n)
        for j in range(i + 1):
            other = j * (j + 1) // 2
            for n in range(j + 1):
                _add_product(weights, other + n, -0.5 if n == j else -1.0, factor, row + j, factor, row + n)


@kernel
def _add_product(out: np.ndarray, i: int, scale: float, a: np.ndarray, j: int, b: np.ndarray, k: int) -> None:
    for g in range(out.shape[1]):
        out[i, g] += scale * a[j, g] * b[k, g]
