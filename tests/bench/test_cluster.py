"""Ray runs in a network namespace that has loopback alone, so it can reach nothing else."""

import json
import os
import subprocess
import sys

import pytest

ISOLATED = ["unshare", "--map-root-user", "--net"]
LOOPBACK_UP = """
import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
import json, os, sys, time
import bench
"""

BASE = """
def fit():
    if not os.path.exists({died!r}):
        open({died!r}, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    open({fits!r}, "a").write(".")
    return {{"table": np.random.default_rng(context.seed).normal(size=(999, self.config.dim))}}
return Embeddings(context.fitted("table", fit)["table"][items.ids])
"""

GRID = """
shop, base, user = sys.argv[1:]
scores = {}
for executor in ("ray", "local"):
    places = {"out": executor, "cache_dir": executor + "-cache"}
    results = bench.run("user,base", shop, settings="warm", plugins=[base, user], executor=executor, **places)
    scores[executor] = results.drop(columns="seconds").to_csv()
print(json.dumps(scores))
"""

# Ray's GPUs are only a count, so a cluster can claim one that is not there.
ONE_GPU = """
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch
import filelock, ray, threading
from bench.runs.cluster import Cluster
from bench.runs.experiment import Experiment
from bench.runs.jobs import Job
from methods import UserError
from methods.device import Device

init = ray.init
with patch("ray.init", lambda **options: init(num_gpus=1, num_cpus=2, **options)):
    cluster = Cluster()

def experiment(method):
    plain = Experiment.warm(method, sys.argv[1], plugins=sys.argv[2:])
    return replace(plain, setup=replace(plain.setup, on_ray=True, device=Device("cuda")))

def embed(experiment, report):
    model = experiment.model(report)
    model.embed(model.context.corpus.items)
    return len(ray.get_gpu_ids()), model.context.device

lock = filelock.FileLock(experiment("on-gpu").model(print).context.work_dir / "table.lock")
lock.acquire()
jobs = [experiment(name).job(embed) for name in ("on-gpu", "random")]
jobs.append(Job("other", lambda _: len(ray.get_gpu_ids()), Path(), gpus=1))
answers = {}
for position, answer in cluster.map(jobs):
    answers[position] = answer
    if set(answers) == {1, 2}:  # the one GPU was free for the last job, although the first could not go on
        lock.release()
try:
    cluster.call(Job("greedy", print, Path(), gpus=2))
except UserError as error:
    answers[3] = str(error)
cluster.close()
print(json.dumps(answers))
"""


@pytest.fixture
def isolated(tmp_path):
    if sys.platform != "linux" or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("this system gives no network namespace")

    def run(script, *arguments):
        command = [*ISOLATED, sys.executable, "-c", LOOPBACK_UP + script, *map(str, arguments)]
        environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def test_a_cluster_gives_a_local_runs_scores_although_a_worker_is_killed(isolated, plugin, shop, tmp_path):
    base = plugin("base", BASE.format(died=str(tmp_path / "died"), fits=str(tmp_path / "fits")))
    user = plugin("user", "return context.of('base').embed(items)", "def builds_on(self):\n    return ['base']")
    scores = isolated(GRID, shop, base, user)
    assert (tmp_path / "died").exists()
    assert (tmp_path / "fits").read_text() == ".."  # once for each executor
    assert scores["ray"] == scores["local"]
    assert scores["ray"].count(",ok,") == 2


def test_a_gpu_goes_only_to_a_task_that_can_use_it_now(isolated, plugin, shop):
    body = "return Embeddings(context.fitted('table', lambda: {'t': np.ones((999, 2))})['t'][items.ids])"
    answers = isolated(ONE_GPU, shop, plugin("on-gpu", body, "max_gpus = 1"))
    assert list(answers)[2] == "0"
    assert [answers[position] for position in "012"] == [[1, "cuda"], [0, "cpu"], 1]
    assert "no node of the cluster has that many" in answers["3"]
