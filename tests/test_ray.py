"""The Ray launcher, against a stand-in, and against real Ray processes that keep to loopback."""

import ipaddress
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from support import experiment

import rlcli
from rlcli.runner.ray_launcher import Ray

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")

SWEEP = "experiment=slippery_maze sweep.trials=60 sweep.race_seeds=20 sweep.test_seeds=4"
RUNS = "limit=2000 sweep.runs=16 sweep.test_seeds=2"
DQN = "agent=dqn device=cpu limit=3000 seeds=4"

TWO_NODES = """
import contextlib, json, sys
import psutil
import rlcli
from rlcli.runner.ray_launcher import confined_to_this_machine, without_cloud_detection
from rlcli.runner.watcher import Watcher

class Saboteur(Watcher):
    '''Early in the search, kills a worker in mid-task; later, the whole second node.'''
    done, killed, removed = 0, False, False

    def advance(self, amount):
        self.done += amount
        if self.done > 8 and not self.killed:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):  # it may have ended meanwhile
                    if not self.killed and "_train_bundle" in " ".join(process.cmdline()):
                        process.kill()
                        self.killed = True
        if self.done > 30 and not self.removed:
            second.all_processes["raylet"][0].process.kill()
            self.removed = True

with confined_to_this_machine():
    from ray.cluster_utils import Cluster
    with without_cloud_detection():
        quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
        head = {"num_cpus": 1, "include_dashboard": False, "_system_config": quick}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        second = cluster.add_node(num_cpus=1)
    try:
        ray = f"launcher=ray launcher.address={cluster.address}"
        rlcli.train(f"{sys.argv[2]} {ray}", out="ray_dqn")
        rlcli.sweep(f"{sys.argv[3]} {ray}", out="ray_runs")
        try:
            rlcli.train(f"agent=dqn device=cuda {ray}", out="gpu")
        except rlcli.InputError as error:
            refusal = str(error)
        saboteur = Saboteur()
        rlcli.sweep(f"{sys.argv[1]} {ray}", out="ray", watcher=saboteur)
    finally:
        cluster.shutdown()
print(json.dumps([refusal, saboteur.killed, saboteur.removed]))
"""

LOCAL_RAY = """
import json, psutil, rlcli
from rlcli.runner.watcher import Watcher

class Sockets(Watcher):
    addresses = set()

    def advance(self, amount):
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            try:
                connections = process.net_connections()
            except psutil.Error:
                continue
            self.addresses |= {end.ip for c in connections for end in (c.laddr, c.raddr) if end}

(result,) = rlcli.train("env.slip=0.2 seeds=6 launcher=ray", out="ray", watcher=Sockets())
print(json.dumps([result["returns"], sorted(Sockets.addresses)]))
"""


def run_script(script, *arguments):
    Path("scripts").mkdir()  # which Python then has on its path, and not the working folder
    Path("scripts/driver.py").write_text(script)
    command = [sys.executable, "scripts/driver.py", *arguments]
    return json.loads(subprocess.check_output(command, text=True, timeout=300).splitlines()[-1])


def same_file(name, *folders):
    return len({Path(folder, name).read_bytes() for folder in folders}) == 1


@pytest.mark.smoke
def test_two_nodes_give_the_local_results_even_when_one_is_lost():
    refusal, killed, removed = run_script(TWO_NODES, SWEEP, DQN, RUNS)
    assert killed
    assert removed
    assert "no GPU" in refusal
    assert not Path("gpu").exists()
    for workers in (1, 2):
        rlcli.sweep(f"{SWEEP} workers={workers}", out=f"local{workers}")
    for name in ("trials.csv", "checkpoint.safetensors"):
        assert same_file(name, "ray", "local1", "local2")
    rlcli.sweep(RUNS, out="local_runs")
    assert same_file("trials.csv", "ray_runs", "local_runs")
    rlcli.train(DQN, out="local_dqn")
    assert same_file("checkpoint.safetensors", "ray_dqn", "local_dqn")
    assert "address" not in Path("ray/best.yaml").read_text()


@pytest.mark.smoke
def test_without_an_address_ray_starts_here_and_stays_on_loopback():
    for name in ("numpy", "numba", "gymnasium"):
        Path(f"{name}.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
    returns, addresses = run_script(LOCAL_RAY)
    assert not Path("ran").exists()
    assert returns == rlcli.train("env.slip=0.2 seeds=6")[0]["returns"]
    assert returns == rlcli.evaluate("ray")[0]["returns"]
    assert addresses
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)


@pytest.fixture
def ray(monkeypatch):
    """Stands in for a Ray that the user has imported. It starts nothing."""
    monkeypatch.setitem(sys.modules, "ray", stand_in := MagicMock(__spec__=find_spec("ray")))
    stand_in.is_initialized.return_value = False
    return stand_in


@pytest.mark.parametrize("address", ["null", "local"])
def test_a_ray_that_was_imported_earlier_is_not_started_here(ray, address):
    ray.init.side_effect = AssertionError("it would listen on every interface")
    with pytest.raises(rlcli.InputError, match="imported before"):
        rlcli.train(["launcher=ray", f"launcher.address={address}"], out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(("device", "gpus"), [("cuda", 1), ("cpu", 0)])
def test_a_task_asks_for_its_gpu_and_its_retries_together(ray, device, gpus):
    # As in Ray, what `options` gives has `remote`, and no `options`.
    options = ray.remote.return_value.options
    options.return_value = SimpleNamespace(remote=lambda *_: "sent")
    ray.cluster_resources.return_value = {"CPU": 1, "GPU": 1}
    ray.wait.return_value, ray.get.return_value = (["sent"], []), pickle.dumps(["snapshot"])
    made, finished = replace(experiment(), device=device), []
    task = SimpleNamespace(entry=SimpleNamespace(experiment=made))
    with Ray(address="auto", retries=5).open(None, needs_gpu=bool(gpus)) as pool:
        pool.run([made], [task], lambda _: None, finished.append)
    options.assert_called_once_with(max_retries=5, num_gpus=gpus)
    assert finished == ["snapshot"]
