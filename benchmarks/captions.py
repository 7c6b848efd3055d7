"""The speed of captioning and of training the captioners: `python -m benchmarks.captions`.

Audio is generated, and is nearly all events, which is the slow case. The encoders come from the model hub.
"""

import argparse
import resource
import time
from collections.abc import Callable
from itertools import cycle, islice

import torch

from benchmarks.training import timed_run
from sonoform.captions import RATE
from sonoform.captions.analysis import Captioner
from sonoform.datamodules.sounds.datamodule import MixtureData


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def captioning(minutes: float) -> None:
    captioner, mixtures = Captioner(), MixtureData(test_size=20).mixtures("test")
    files = [samples for samples, _ in mixtures]
    length = sum(samples.shape[1] for samples in files) / RATE
    warm = min(seconds(lambda: [captioner([samples]) for samples in files]) for _ in range(3))
    print(f"{len(files)} short recordings, warm: {length / warm:.0f} times real time")

    blocks = list(islice(cycle(files), round(60 * minutes / length * len(files))))
    length = sum(samples.shape[1] for samples in blocks) / RATE
    speed = length / seconds(lambda: captioner(blocks))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{length / 60:.0f} minutes in one recording: {speed:.0f} times real time; process peak {peak:.2f} GB"
    )


def training(config: str) -> None:
    small = [
        "--trainer.max_epochs=1",
        "--data.train_size=480",
        "--data.validation_size=2",
        "--data.test_size=2",
    ]
    small += ["--model.views=1", "--evaluation.condition_size=0"]
    print(f"captioner step, {config}: {timed_run('captioner', f'--config={config}', *small)[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="of the long recording (default: 60)")
    print(f"{torch.get_num_threads()} threads")
    captioning(parser.parse_args().minutes)
    for config in ("reference", "timed"):
        training(config)


if __name__ == "__main__":
    main()
