"""SLURM is simulated by the variables that its manual lists, and by an srun that prints its arguments."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment

from sonoform.cli import main
from sonoform.errors import SonoformError
from sonoform.lightning_modules.runner.cluster import cluster_plugins
from tests.lightning_modules.tiny import OWN, QUICK, quick_run

SCRIPTS = Path(__file__).parents[2] / "slurm"
BATCH = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "wrap", "SLURM_NTASKS": "8", "SLURM_PROCID": "0"}
SRUN = BATCH | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "8"}
PER_NODE = SRUN | {"SLURM_NTASKS_PER_NODE": "4", "SLURM_NNODES": "2"}


def plugins(environment, devices=1, nodes=1):
    os.environ.update(environment)
    return cluster_plugins({"devices": devices, "num_nodes": nodes})


def test_a_batch_script_that_asked_for_eight_tasks_trains_once(tmp_path):
    os.environ.update(BATCH)
    assert quick_run(tmp_path).metrics.exists()


@pytest.mark.parametrize("environment", [BATCH, SRUN | {"SLURM_STEP_NUM_TASKS": "1"}])
def test_lightning_starts_the_other_processes_of_a_lone_task(environment):
    (plugin,) = plugins(environment, devices=2)
    assert isinstance(plugin, LightningEnvironment) and not plugin.creates_processes_externally


def test_sruns_tasks_are_the_processes_unless_they_are_torchrun():
    (plugin,) = plugins(PER_NODE, devices=4, nodes=2)
    assert isinstance(plugin, SLURMEnvironment) and not plugin.auto_requeue
    assert plugins({"TORCHELASTIC_RUN_ID": "none"}) == []


@pytest.mark.parametrize(
    ("environment", "devices", "nodes", "message"),
    [
        (SRUN, 1, 1, "srun started 8 tasks"),
        (SRUN, 8, 1, "needs --ntasks-per-node"),
        (PER_NODE, 8, 1, "--ntasks-per-node=4` does not match"),
        (BATCH, 4, 2, "start the command with srun"),
    ],
)
def test_a_job_that_would_hang_or_train_twice_is_refused(environment, devices, nodes, message, tmp_path):
    os.environ.update(environment)
    with pytest.raises(SonoformError, match=message):
        quick_run(tmp_path, f"--trainer.devices={devices}", f"--trainer.num_nodes={nodes}")


@pytest.mark.parametrize(
    ("name", "status", "word"), [("SIGINT", 130, "interrupted"), ("SIGTERM", 143, "terminated")]
)
def test_a_signal_ends_training_with_one_line_and_its_status(name, status, word, tmp_path, capsys):
    sender = f"--trainer.callbacks={{class_path: {OWN}.Signal, init_args: {{name: {name}}}}}"
    on_interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        with pytest.raises(SystemExit) as ended:
            raise SystemExit(main(["train-labeler", *QUICK, f"--runs={tmp_path}", sender]))
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGTERM, on_termination)
    assert ended.value.code == status
    assert capsys.readouterr().err.endswith(f"sonoform: {word}; run the same command to resume\n")
    assert list(tmp_path.glob("*/last.ckpt")) and not list(tmp_path.glob("*/metrics.json"))


@pytest.fixture
def submit(tmp_path):
    """Runs a script as task 3 of an array. Its srun prints its arguments, and then does what `SRUN` says."""
    for name, text in {
        "srun": 'printf "%s\\n" "$@"; eval "$SRUN"',
        "scontrol": 'echo "$@"; touch requeued',
    }.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}")
        (tmp_path / name).chmod(0o755)

    def run(script, *arguments, **environment):
        array = {"JOB_ID": "7", "TASK_ID": "3", "TASK_MIN": "1", "TASK_MAX": "5", "TASK_COUNT": "5"}
        task = {f"SLURM_ARRAY_{name}": value for name, value in array.items()}
        task |= {"SLURM_CPUS_PER_TASK": "6", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        command = ["bash", SCRIPTS / script, *arguments]
        done = subprocess.run(
            command, env=task | environment, cwd=tmp_path, capture_output=True, text=True, timeout=30
        )
        return done.returncode, done.stdout.splitlines()

    return run


@pytest.mark.parametrize("script", ["folds.sbatch", "library.sbatch"])
def test_a_script_passes_on_its_cores_and_its_status_and_requeues_itself(script, submit):
    assert "\n#SBATCH --mem=" in (SCRIPTS / script).read_text()
    status, printed = submit(script, SRUN="exit 5")
    assert status == 5 and "--cpus-per-task=6" in printed
    near_the_limit = "kill -USR1 $PPID; until [ -e requeued ]; do sleep 0.01; done"
    assert submit(script, SRUN=near_the_limit)[1][-1] == "requeue 7_3"


def test_each_task_gets_its_fold_or_its_shard(submit):
    assert submit("folds.sbatch", "ROOT=my songs")[1][-3:] == ["train-labeler", "FOLD=3", "ROOT=my songs"]
    command = ["caption", "my sounds", "--out", "results"]
    assert submit("library.sbatch", *command)[1][-7:] == ["sonoform", *command, "--shard", "3/5"]

    some = {"SLURM_ARRAY_TASK_MIN": "3", "SLURM_ARRAY_TASK_MAX": "7", "SLURM_ARRAY_TASK_COUNT": "2"}
    assert submit("library.sbatch", *command, **some) == (2, [])
    assert submit("library.sbatch", *command, **some, SHARDS="20")[1][-1] == "3/20"
