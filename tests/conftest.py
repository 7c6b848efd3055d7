import os
import socket
from unittest.mock import patch

import pytest
from hypothesis import settings

from sonoform.threads import spin_briefly

spin_briefly()  # so that the two pytest processes do not hold each other's core

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(private_cache):
    """A command run in this process sets thread counts, which a later test's subprocess would inherit."""
    # A wider fixture may have started W&B's service. Its address must not return once a test has ended it.
    os.environ.pop("WANDB_SERVICE", None)
    with patch.dict(os.environ):
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's cache, and none can reach W&B."""
    os.environ["SONOFORM_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["SONOFORM_STATE"] = str(tmp_path_factory.mktemp("state"))
    for name in ("WANDB_MODE", "WANDB_API_KEY"):
        os.environ.pop(name, None)
    with socket.socket() as deaf:  # a port of our own that refuses every connection
        deaf.bind(("127.0.0.1", 0))
        os.environ["WANDB_BASE_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        yield
