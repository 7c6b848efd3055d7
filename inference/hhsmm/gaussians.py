"""Many full-covariance Gaussians under one Gaussian-Wishart prior that is centred on the song.

The song is whitened first, so the prior's mean is 0 and its scale W0 is I / nu0. With y = (1, x), a
Gaussian's posterior is one matrix, its scatter diag(beta0, nu0, ..., nu0) + sum(y y'), and its log density is
linear in y y'. So the densities of all beats under all Gaussians are one matrix product.
"""

import numpy as np

from sonoform.inference.checks import check_shape
from sonoform.inference.kernels import kernel

MIN_VARIANCE = 1e-12  # under which the variance along an axis is only rounding error


class Gaussians:
    """Gaussians over the beats of one song.

    Args:
        features: (beats, dimensions).
        count: How many Gaussians there are.
        beta0: The prior's strength on each mean, in beats.
        nu0: The Wishart prior's degrees of freedom, which must be more than the dimensions.
    """

    def __init__(self, features: np.ndarray, count: int, beta0: float, nu0: float) -> None:
        y = np.column_stack([np.ones(len(features)), whiten(features)])
        self.count = count
        self.nu0 = nu0
        self.size = y.shape[1]
        # y y' is symmetric, so only the pairs of its lower triangle are kept.
        self.rows, self.columns = np.tril_indices(self.size)
        self.products = np.ascontiguousarray(y[:, self.rows] * y[:, self.columns], np.float32)
        self.prior = np.diag([beta0] + [nu0] * (self.size - 1)).astype(float)

    def log_densities(self, owners: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Choose every Gaussian's parameters given its beats, and score all beats under them.

        Args:
            owners: (beats,) the Gaussian that each beat belongs to.
            rng: Draws the parameters from their posterior. With None they are its means.

        Returns:
            (beats, count) log densities, up to a constant.

        Raises:
            ValueError: `owners` has another shape, or names a Gaussian that does not exist.
        """
        check_shape("owners", owners, (len(self.products),))
        beats = np.bincount(owners, minlength=self.count)
        if len(beats) > self.count:
            raise ValueError(f"owners holds {owners.max()}, but there are {self.count} Gaussians")

        scatter = np.tile(self.prior, (self.count, 1, 1))
        _add_to_lower_triangles(scatter, self.products, owners)

        # With L L' = scatter and Bartlett's factor A, the rows of R = A / L after the first turn y into
        # standard normal noise. So the log density is log det R - |R y|^2 / 2, over those rows.
        root = self._bartlett_factor(self.nu0 + beats, rng)
        triangles = np.tile(np.sqrt(self.prior), (self.count, 1, 1))  # right for the many that have no beats
        triangles[beats > 0] = np.linalg.cholesky(scatter[beats > 0])
        _divide_by_triangles(root, triangles)
        determinants = root.diagonal(axis1=1, axis2=2)[:, 1:].prod(1)
        weights = np.empty((self.count, len(self.rows)))
        _weigh_pairs(root, weights)
        weights[:, 0] += np.log(determinants)  # the first pair is the constant 1
        return self.products @ weights.astype(np.float32).T

    def _bartlett_factor(self, freedom: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """(count, size, size) lower triangles: a Wishart's noise, with the mean's as the first column."""
        factor = np.zeros((self.count, self.size, self.size))
        diagonal = np.arange(1, self.size)
        if rng is None:
            factor[:, diagonal, diagonal] = np.sqrt(freedom)[:, None]
            return factor
        factor[:, self.rows, self.columns] = rng.standard_normal((len(self.rows), self.count)).T
        later_rows = self.size - 1 - diagonal  # each takes one degree of freedom
        factor[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom - later_rows[:, None])).T
        return factor


def whiten(features: np.ndarray) -> np.ndarray:
    """Give rows zero mean and unit covariance.

    Args:
        features: (beats, dimensions), of any scale.

    Returns:
        (beats, dimensions) along the principal axes. Those in which nothing varies are zero.
    """
    scaled = features / (np.abs(features).max(0) + np.finfo(float).tiny)  # so that squares cannot overflow
    centred = scaled - scaled.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    variances[variances <= MIN_VARIANCE] = np.inf
    return centred @ axes * variances**-0.5


@kernel
def _add_to_lower_triangles(scatter: np.ndarray, products: np.ndarray, owners: np.ndarray) -> None:
    """Add each beat's y y' to its owner's scatter. `np.linalg.cholesky` reads only the lower triangle."""
    for beat in range(len(products)):
        owner = owners[beat]
        pair = 0
        for i in range(scatter.shape[1]):
            for j in range(i + 1):
                scatter[owner, i, j] += products[beat, pair]
                pair += 1


@kernel
def _weigh_pairs(roots: np.ndarray, weights: np.ndarray) -> None:
    """Fill (count, pairs) `weights` with each pair's factor in -|R y|^2 / 2, leaving out R's first row."""
    count, size, _ = roots.shape
    for g in range(count):
        pair = 0
        for i in range(size):
            for j in range(i + 1):
                precision = 0.0
                for row in range(max(i, 1), size):
                    precision += roots[g, row, i] * roots[g, row, j]
                # A pair off the diagonal stands for two entries of y y'.
                weights[g, pair] = -0.5 * precision if i == j else -precision
                pair += 1


@kernel
def _divide_by_triangles(numerators: np.ndarray, triangles: np.ndarray) -> None:
    """Turn each lower triangle A into A @ inv(L), by back substitution.

    NumPy has no triangular solver, and `np.linalg.solve` would make a whole fit a sixth slower.
    """
    count, size, _ = triangles.shape
    for i in range(size):
        for j in range(i, -1, -1):
            for g in range(count):
                rest = numerators[g, i, j]
                for n in range(j + 1, i + 1):
                    rest -= numerators[g, i, n] * triangles[g, n, j]
                numerators[g, i, j] = rest / triangles[g, j, j]
