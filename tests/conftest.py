import json
from typing import NamedTuple

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from rlcli.cli.app import app

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150
)
settings.load_profile("seeded")


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def results(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _with_every_folder_a_strangers(monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", __file__)  # a file, in which no record can be kept


@pytest.fixture(autouse=True)
def _with_threads_however_brief_the_work(request, monkeypatch):
    if not request.node.get_closest_marker("usual_threads"):
        monkeypatch.setattr("rlcli.runner.launcher.THREADED_STEPS", 0)


@pytest.fixture(params=["dense", "torch"])
def backend(request, monkeypatch):
    """Dense layers, in Numba and then in PyTorch as on a GPU."""
    if request.param == "torch":
        monkeypatch.setattr("rlcli.agents.network.NetworkAgent.uses_torch", lambda *_: True)
    return request.param


@pytest.fixture
def eager(monkeypatch):
    """A checkpoint at every chance, whatever it costs."""
    monkeypatch.setattr("rlcli.runner.checkpointer.WAIT_PER_COST", 0)


@pytest.fixture
def cli():
    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), env={"COLUMNS": "80"})
        return Finished(result.exit_code, result.stdout, result.stderr)

    return run


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")
