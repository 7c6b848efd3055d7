"""The quickest real runs."""

from sonoform.lightning_modules.runner.experiment import Experiment, train

OWN = "tests.lightning_modules.own_code"
DEMO = ["--data=demo", "--data.demo_songs=5", "--trainer.logger=false"]
QUICK = [
    *DEMO,
    f"--model.network={OWN}.Linear",
    "--data.batch_size=1",
    "--trainer.max_epochs=2",
    "--evaluation.hhsmm=off",
    "--evaluation.timelines=0",
]
CAPTIONS = [
    "--data=demo",
    "--config=reference",
    "--data.classes=[beep,drum]",
    "--data.train_size=4",
    "--data.validation_size=2",
    "--data.test_size=2",
    "--data.batch_size=2",
    "--data.workers=0",
    "--model.hidden=8",
    "--trainer.max_epochs=1",
    "--trainer.logger=false",
    "--evaluation.condition_size=0",
    "--evaluation.examples=0",
]


def plan(*arguments):
    return Experiment("labeler", [*DEMO, *arguments])


def quick_run(runs, *arguments):
    return train("labeler", [*QUICK, f"--runs={runs}", *arguments])
