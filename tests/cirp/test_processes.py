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


def assert_same_updates(kind, first, second, tolerance=1e-3):
    """Adam turns rounding noise in a gradient of zero into whole steps, so updates are compared as one vector."""
    start, *ends = (
        torch.cat([weight.cpu().flatten() for name, weight in each.backbone.named_parameters() if "bias" not in name])
        for each in (Encoder(Source(kind, "tiny", image_size=32)), first, second)
    )
    assert (ends[0] - ends[1]).norm() < tolerance * (ends[0] - start).norm()


TWO_GPUS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")


@pytest.mark.parametrize(("device", "tolerance"), [("cpu", 1e-3), pytest.param("cuda", 5e-2, marks=TWO_GPUS)])
def test_two_processes_match_one_on_the_joined_batch(tmp_path, catalogue, damaged, device, tolerance):
    titles, images, pairs = catalogue
    titles, images = [None, *titles[1:]], [damaged, damaged, None, *images[3:]]
    settings, steps, weights = PretrainSettings(**QUICK, accumulation=2, layers=2), [], range(1, 22)
    one, two = (Encoder(Source("clip", "tiny"), device) for _ in range(2))
    pretrain(one, titles, images, pairs, settings, weights=weights)
    run = Run(tmp_path, devices=2, report=lambda _, done, __: steps.append(done))
    pretrain(two, titles, images, pairs, settings, run, weights)
    assert_same_updates("clip", one, two, tolerance)
    assert steps == list(range(7))


def test_two_machines_match_one_process_on_blips_three_losses(tmp_path, catalogue, damaged, monkeypatch):
    titles, images = catalogue[0][:4], [*catalogue[1][:3], damaged]
    # In a batch of three, the first process sometimes holds the damaged image alone.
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
    settings = PretrainSettings(**QUICK, layers=1, checkpoint_seconds=0, augment=True)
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
    torch.testing.assert_close(resumed.backbone.state_dict(), unbroken.backbone.state_dict(), atol=0, rtol=0)


def test_an_interrupted_head_resumes_and_so_does_dropout(tmp_path, catalogue):
    def interrupt(description, done, total):
        if description == "training" and done == 4:
            raise KeyboardInterrupt

    for layers in (0, 1):
        settings = PretrainSettings(**QUICK, layers=layers, checkpoint_seconds=0, dropout=True)
        broken, unbroken, resumed = (Encoder(Source("sentence", "tiny")) for _ in range(3))
        with pytest.raises(KeyboardInterrupt):
            pretrain(broken, *catalogue, settings, Run(tmp_path, report=interrupt))
        assert (tmp_path / "checkpoint.safetensors").exists()
        pretrain(unbroken, *catalogue, settings)
        pretrain(resumed, *catalogue, settings, Run(tmp_path))
        assert (resumed.embed(catalogue[0]) == unbroken.embed(catalogue[0])).all()
