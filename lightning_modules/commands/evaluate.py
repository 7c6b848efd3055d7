"""`sonoform evaluate`: score a model on every song of a data set."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from sonoform.datamodules.songs.corpus import Song
from sonoform.datamodules.songs.features import load_features, prepare_features
from sonoform.datamodules.songs.sources.table import SOURCES, read_songs
from sonoform.errors import SonoformError
from sonoform.files import write_text
from sonoform.lightning_modules.runner.runs import METRICS_FORMAT
from sonoform.lightning_modules.runner.tables import table_text
from sonoform.sections.model import SHORTEST_SILENCE, SectionModel
from sonoform.sections.scores import mean_scores, score_song


def shortest_silence(source: str) -> float:
    """Billboard's annotators marked even the instant before the first note. Other data sets do not."""
    return 0.0 if source == "billboard" else SHORTEST_SILENCE


def seen_songs(model: SectionModel, songs: Sequence[Song]) -> list[str]:
    """The songs that the model was trained or validated on, with a warning if there are any."""
    known = set(model.trained_on)
    if seen := [song.id for song in songs if song.identity in known]:
        print(
            f"warning: the model was trained on {len(seen)} of these {len(songs)} songs "
            f"({', '.join(seen[:3])}{', ...' * (len(seen) > 3)}), so their scores are too high",
            file=sys.stderr,
        )
    return seen


def _check_ours(summary: Path, results: dict[str, Path]) -> None:
    """Refuse to replace any file that an earlier evaluation did not write."""
    try:
        earlier = json.loads(summary.read_bytes())["by_song"] if summary.exists() else {}
        foreign = [path for name, path in results.items() if path.exists() and name not in earlier]
    except (ValueError, KeyError, TypeError):
        foreign = [summary]
    if foreign:
        raise SonoformError(
            f"{foreign[0]}: exists and is not from an earlier evaluation; choose another --out"
        )


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "sonoform evaluate", description="Score a model on every song under a root."
    )
    parser.add_argument(
        "--dataset", required=True, choices=SOURCES, help="`folder` is audio with annotations"
    )
    parser.add_argument("--root", type=Path, help="the data's folder (default for RWC: the downloaded copy)")
    parser.add_argument("--out", type=Path, required=True, help="where each song's .lab and metrics.json go")
    parser.add_argument("--model", help="a run folder or model file (default: the shipped model)")
    options = parser.parse_args(argv)
    if (
        options.dataset == "folder"
        and options.root
        and options.out.resolve().is_relative_to(options.root.resolve())
    ):
        raise SonoformError(f"{options.out}: is inside the root, where results would pass for annotations")

    model = SectionModel.load(options.model)
    if options.dataset == "billboard" and model.front_end == "mel":
        raise SonoformError("this model needs audio, and Billboard has only chroma")
    songs = read_songs(options.dataset, options.root, model.labels)
    results = {song.id: options.out / f"{song.id}.lab" for song in songs}
    _check_ours(options.out / "metrics.json", results)
    seen = seen_songs(model, songs)

    prepare_features(songs)
    scores, texts, silence = {}, [], shortest_silence(options.dataset)
    for song in tqdm(songs, "Songs", unit="song", delay=2):
        features = load_features(song)
        sections = model.decode(model.listen(features[model.front_end]), float(features["duration"]), silence)
        scores[song.id] = score_song(song.sections, sections)
        texts.append("".join(f"{s.start:.3f}\t{s.end:.3f}\t{s.label}\n" for s in sections))

    unseen = [row for name, row in scores.items() if name not in seen]
    summary = {"songs": len(songs), **mean_scores(list(scores.values()))}
    unseen_summary = {"songs": len(unseen), **mean_scores(unseen)} if unseen else None
    about = {"format": METRICS_FORMAT, "data": options.dataset, "model": options.model or "shipped"}
    details = {"unseen": unseen_summary, "trained_on": seen, "by_song": scores}
    write_text(
        options.out / "metrics.json",
        json.dumps(about | summary | details, indent=2, ensure_ascii=False) + "\n",
    )
    for path, text in zip(results.values(), texts, strict=True):
        write_text(path, text)
    rows = [
        {"": "all"} | summary,
        *([{"": "not trained on"} | unseen_summary] if seen and unseen_summary else []),
    ]
    print(table_text(f"{options.dataset}, {len(model.labels)} labels", rows), end="")
