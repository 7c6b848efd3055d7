"""Agglomerative clustering, for the sections of a song."""

import numpy as np

from sonoform.inference.checks import check_shape


def average_linkage(
    means: np.ndarray,
    sizes: np.ndarray,
    threshold: float,
    most: int,
    *,
    share_of_best: float = 0.0,
    pool_size: int | None = None,
) -> np.ndarray:
    """Merge the two most similar clusters, again and again.

    The similarity of two clusters is the mean dot product between their points. That is the dot product of
    their means, so a cluster is just its mean and its size.

    Args:
        means: (items, dimensions) the mean of each item's points, as floats.
        sizes: (items,) how many points each item stands for.
        threshold: Merging stops when no two clusters are this similar, once there are few enough.
        most: How many clusters there may be.
        share_of_best: The threshold rises to this share of the highest similarity seen. It is never negative.
        pool_size: Compare only this many clusters at once, taking items in order as room frees up. That makes
            the time linear in the items. The default is to compare all.

    Returns:
        (items,) each item's cluster, numbered in order of appearance.

    Raises:
        ValueError: There is not one size for each mean.
    """
    count = len(means)
    check_shape("sizes", sizes, (count,))
    means = means.copy()
    sizes = sizes.astype(float)
    clusters = np.arange(count)  # each is known by its first item
    # A pool of over `most` cannot stop early, while items are still waiting.
    room = count if pool_size is None else max(pool_size, most + 1)
    pool = list(range(min(room, count)))
    waiting = len(pool)  # the next item to enter

    while len(pool) > 1:
        members = means[pool]
        similarities = members @ members.T
        np.fill_diagonal(similarities, -np.inf)
        first, second = sorted(divmod(int(similarities.argmax()), len(pool)))
        best = similarities[first, second]
        threshold = max(threshold, share_of_best * best)
        if best < threshold and len(pool) <= most:
            break

        kept = pool[first]
        merged = pool.pop(second)
        sizes[kept] += sizes[merged]
        means[kept] += (means[merged] - means[kept]) * (sizes[merged] / sizes[kept])
        clusters[clusters == merged] = kept
        if waiting < count:
            pool.append(waiting)
            waiting += 1
    return np.searchsorted(pool, clusters)
