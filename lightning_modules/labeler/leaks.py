"""Songs that are scored although the model has learned from them."""

from collections.abc import Collection, Sequence

from sonoform.datamodules.songs.corpus import Song

MOST_SONGS_NAMED = 3


def seen_songs(trained_on: Collection[str], songs: Sequence[Song]) -> list[str]:
    """Return the ids of those `songs` whose identity is in `trained_on`."""
    known = set(trained_on)
    return [song.id for song in songs if song.identity in known]


def leak_warnings(seen: Sequence[str], scored: int) -> list[str]:
    """Return a warning if any of the ids of so many `scored` songs were `seen`, and else nothing."""
    if not seen:
        return []
    names = ", ".join(seen[:MOST_SONGS_NAMED])
    if len(seen) > MOST_SONGS_NAMED:
        names += ", ..."
    return [
        f"the model was trained on {len(seen)} of these {scored} songs ({names}), "
        "so their scores are too high"
    ]
