"""The published captioner, then each of our changes added: `python -m benchmarks.paper_captioner CLIPS`.

Every row is a training run on the same 41 classes and test mixtures. A finished run is not trained again.
"""

import argparse
import subprocess
import sys

from torch import Tensor, nn

from sonoform.captions.backbones import RESNET_MODEL, ResNet

SONOFORM = (sys.executable, "-m", "sonoform")
ADAMW = (
    "--optimizer=AdamW",
    "--optimizer.lr=0.003",
    "--optimizer.betas=[0.9,0.98]",
    "--optimizer.weight_decay=0.05",
    "--lr_scheduler=Trapezoid",
    "--lr_scheduler.warm_up=0.0667",
)
NO_ORDER_LOSS = (*ADAMW, "--model.order_weight=0")
CAPTION_LOSS_ALONE = (*NO_ORDER_LOSS, "--model.identify_weight=0")
# On a CPU, an epoch with the config's ResNet-18 takes about 100 minutes.
SIZED_FOR_A_CPU = (
    "--model.network=benchmarks.paper_captioner.ThreeBlocks",
    "--model.identify_epochs=1",
    "--trainer.max_epochs=4",
)
ROWS = {
    "as-published": ("--config=paper,as-published", *SIZED_FOR_A_CPU),
    "frozen-encoders": ("--config=paper", *CAPTION_LOSS_ALONE, "--model.gated_pooling=false"),
    "gated-pooling": ("--config=paper", *CAPTION_LOSS_ALONE),
    "identification-loss": ("--config=paper", *NO_ORDER_LOSS),
    "order-loss": ("--config=paper", *ADAMW),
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
    options = parser.parse_args()
    shared = (
        "--data=clips",
        f"--root={options.clips}",
        f"--runs={options.runs}",
        "--evaluation.shipped=false",
    )
    for name in options.rows:
        subprocess.run([*SONOFORM, "train-captioner", *ROWS[name], *shared, f"--name={name}"], check=True)
    subprocess.run([*SONOFORM, "compare", *options.rows, f"--runs={options.runs}"], check=True)


if __name__ == "__main__":
    main()
