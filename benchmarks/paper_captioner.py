"""The published captioner, then each of our changes added: `python -m benchmarks.paper_captioner CLIPS`.

Every row is a training run on the same 41 classes and test mixtures. A finished run is not trained again.
"""

import argparse
import subprocess
import sys

from torch import Tensor, nn

from sonoform.captions.backbones import RESNET_MODEL, ResNet

SONOFORM = (sys.executable, "-m", "sonoform")
# On a CPU, an epoch with the config's ResNet-18 takes about 100 minutes, so the run and its CNN are smaller.
PUBLISHED = ("--config=paper,as-published", "--model.identify_epochs=1", "--trainer.max_epochs=4")
FROZEN = (*PUBLISHED, "--model.cnn=pretrained")
ROWS = {
    "as-published": (*PUBLISHED, "--model.network=benchmarks.paper_captioner.ThreeBlocks"),
    "frozen-encoders": (*FROZEN, "--model.order_weight=0", "--model.gated_pooling=false"),
    "gated-pooling": (*FROZEN, "--model.order_weight=0"),
    "identification-loss": (*FROZEN, "--model.order_weight=0", "--model.identify_weight=1"),
    "order-loss": (*FROZEN, "--model.identify_weight=1"),
    "muon": ("--config=paper",),
}


class ThreeBlocks(nn.Module):
    """The first block of each of ResNet-18's first three layers, starting from its pretrained weights."""

    CHANNELS = 256
    STRIDE = 16

    def __init__(self, bands: int, hidden: int) -> None:
        super().__init__()
        self.resnet = ResNet(depth=3, blocks_per_layer=1)
        self.resnet.load(RESNET_MODEL)
        self.project = nn.Linear(self.CHANNELS * bands // self.STRIDE, hidden)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """Map (windows, frames, bands) to (windows, frames / STRIDE, hidden)."""
        maps = self.resnet(frames.mT[:, None])
        return self.project(maps.flatten(1, 2).mT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", help="the clip library")
    parser.add_argument("--runs", default="runs/paper-captioner", help="the folder to keep the runs in")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seed", type=int, default=0, help="compare averages the seeds that share --runs")
    options = parser.parse_args()
    shared = (
        "--data=clips",
        f"--root={options.clips}",
        f"--runs={options.runs}",
        f"--seed_everything={options.seed}",
        "--evaluation.shipped=false",
    )
    for name in options.rows:
        subprocess.run([*SONOFORM, "train-captioner", *ROWS[name], *shared, f"--name={name}"], check=True)
    subprocess.run([*SONOFORM, "compare", *options.rows, f"--runs={options.runs}"], check=True)


if __name__ == "__main__":
    main()
