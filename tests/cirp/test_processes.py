"""Several processes, and runs that are cut short."""

import os
import signal
import socket
import subprocess
import sys

import pytest
import torch

from cirp import BlipSettings, CirpError, Encoder, PretrainSettings, Run, Source, finetune, pretrain
from cirp.training.launch import TORCHRUN_VARIABLE

QUICK = {"epochs": 2, "batch_size": 7, "queue_size": 13, "learning_rate": 1e-3, "precision": "fp32"}


def assert_same_updates(kind, first, second):
    """Adam turns rounding noise in a gradient of zero into whole steps, so updates are compared as one vector."""
    start = Encoder(Source(kind, "tiny", image_size=32)).network
    assert first.tuned == second.tuned
    updates = [
        torch.cat(
            [(w - start.get_parameter(n)).flatten() for n, w in each.tuned_weights().items() if "key.bias" not in n]
        )
        for each in (first, second)
    ]
    assert (updates[0] - updates[1]).norm() < 1e-3 * updates[0].norm()


def test_two_processes_match_one_on_the_joined_batch(tmp_path, catalogue):
    titles, images, pairs = catalogue
    titles, images = [None, *titles[1:]], ["absent.png", "absent.png", None, *images[3:]]
    settings, steps = PretrainSettings(**QUICK, accumulation=2, layers=2), []
    one, two = Encoder(Source("clip", "tiny")), Encoder(Source("clip", "tiny"))
    pretrain(one, titles, images, pairs, settings)
    pretrain(
        two, titles, images, pairs, settings, Run(tmp_path, devices=2, report=lambda _, done, __: steps.append(done))
    )
    assert_same_updates("clip", one, two)
    assert steps == list(range(7))


def test_two_machines_match_one_process_on_blips_three_losses(tmp_path, catalogue, monkeypatch):
    titles, images = catalogue[0][:4], [*catalogue[1][:3], "absent.png"]
    # In a batch of three, the second process sometimes holds the bad image alone.
    settings = BlipSettings(**QUICK | {"batch_size": 3, "epochs": 4}, decoder="tiny", layers=-1)
    one, two = (Encoder(Source("blip", "tiny", image_size=32)) for _ in range(2))
    finetune(one, titles, images, settings)
    with socket.create_server(("127.0.0.1", 0)) as free:
        options = f"--nnodes 2 --master-addr 127.0.0.1 --master-port {free.getsockname()[1]}"
    command = f"-m torch.distributed.run {options} --node-rank 1 -m cirp.training.worker".split()
    alone = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, *command], env=alone) as other:
        try:
            monkeypatch.setenv(TORCHRUN_VARIABLE, f"{options} --node-rank 0")
            finetune(two, titles, images, settings, Run(tmp_path))
            assert other.wait(60) == 0
        finally:
            other.terminate()
    assert_same_updates("blip", one, two)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, catalogue):
    settings = PretrainSettings(**QUICK, checkpoint_seconds=0, augment=True)
    script = f"""
import os, signal, cirp
def report(description, done, total):
    if done == 4:
        os.kill(os.getpid(), signal.SIGKILL)
settings = cirp.PretrainSettings(**{settings.model_dump()})
data = {[*catalogue[:2], catalogue[2].tolist()]}
cirp.pretrain(cirp.Encoder(cirp.Source("clip", "tiny")), *data, settings, cirp.Run({str(tmp_path)!r}, report=report))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    with pytest.raises(CirpError, match="other data or settings"):
        pretrain(Encoder(Source("clip", "tiny")), *catalogue, settings, Run(tmp_path, seed=1))
    unbroken, resumed, steps = Encoder(Source("clip", "tiny")), Encoder(Source("clip", "tiny")), []
    pretrain(unbroken, *catalogue, settings)
    pretrain(resumed, *catalogue, settings, Run(tmp_path, report=lambda _, done, __: steps.append(done)))
    assert steps == [4, 5, 6]  # an epoch has three
    torch.testing.assert_close(resumed.tuned_weights(), unbroken.tuned_weights(), atol=0, rtol=0)
