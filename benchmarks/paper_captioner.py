"""The published captioner, then each of our changes added: `python -m benchmarks.paper_captioner CLIPS`.

Every row is a training run on the same 41 classes and test mixtures. A finished run is not trained again.
"""

import argparse
import subprocess
import sys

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
ROWS = {
    "as-published": ("--config=paper,as-published",),
    "frozen-encoders": ("--config=paper", *CAPTION_LOSS_ALONE, "--model.gated_pooling=false"),
    "gated-pooling": ("--config=paper", *CAPTION_LOSS_ALONE),
    "identification-loss": ("--config=paper", *NO_ORDER_LOSS),
    "order-loss": ("--config=paper", *ADAMW),
    "muon": ("--config=paper",),
}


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
