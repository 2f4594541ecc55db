"""A small stand-in for torch plays the GPUs, since these decisions are made before any real work."""

import os

import pytest

from bench.runs.devices import visible_gpus

FAKE_TORCH = """
import os
from types import SimpleNamespace as Stub

__version__ = "9.9"
GPUS = os.environ["GPUS"].split(",")
SEEN = [GPUS[int(n)] for n in os.environ.get("CUDA_VISIBLE_DEVICES", "0,1").split(",") if n and int(n) < len(GPUS)]
cuda = Stub(
    is_available=lambda: bool(SEEN),
    is_initialized=lambda: False,
    device_count=lambda: len(SEEN),
    get_device_name=SEEN.__getitem__,
    is_bf16_supported=lambda including_emulation: True,
)

def ones(size, device):
    if SEEN[int(device[5:])] == "V100":
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\\nmore")
    return Stub(sum=lambda: Stub(item=int))
"""


@pytest.fixture
def with_gpus(cli, plugin, shop, tmp_path):
    (tmp_path / "torch.py").write_text(FAKE_TORCH)
    (tmp_path / "nvidia-smi").touch(0o755)
    probe = plugin("probe", "import torch\nraise Skip(f'{context.device} of {torch.SEEN}')")

    def run(gpus, *flags):
        environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        environment |= {"GPUS": gpus, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        asked = ["run", "--methods", "probe", "--datasets", shop, "--settings", "warm", "--plugin", probe]
        return cli(*asked, *flags, env=environment)

    return run


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "sees the GPU V100, but cannot run on it (CUDA error: no kernel image"),
        (["--device", "cuda:1", "--devices", 2], "--devices is 2, but torch sees 1 GPUs"),
        (["--device", "cuda:2"], "torch sees no device 'cuda:2'"),
        (["--device", "gpu"], "Give cpu, cuda, cuda:N or mps"),
    ],
)
def test_a_device_that_cannot_do_the_work_is_refused_before_any(with_gpus, tmp_path, flags, message):
    done = with_gpus("V100,A100", *flags)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "leaderboard").exists()


@pytest.mark.parametrize(("device", "seen"), [("cuda:1", "cuda of ['A100']"), ("cpu", "cpu of []")])
def test_a_method_sees_the_chosen_device_alone(with_gpus, device, seen):
    assert seen in with_gpus("V100,A100", "--device", device).stdout


def test_a_working_gpu_is_tried_once_until_torch_changes_or_time_passes(with_gpus, tmp_path):
    assert "cuda of ['A100']" in with_gpus("A100").stdout
    assert "cuda of ['V100']" in with_gpus("V100").stdout
    (tmp_path / "torch.py").write_text(FAKE_TORCH.replace("9.9", "10.0"))
    assert "cannot run on it" in with_gpus("V100").stderr
    assert "cuda of ['A100']" in with_gpus("A100").stdout
    os.utime(f"{os.environ['BENCH_CACHE_DIR']}/devices/last/device.json", (0, 0))
    assert "cannot run on it" in with_gpus("V100").stderr


def test_the_paper_profile_refuses_many_devices_without_a_gpu(cli, shop):
    asked = ["run", "--methods", "random", "--datasets", shop, "--profile", "paper", "--devices", 4]
    without = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    assert "insist with --device cpu" in cli(*asked, env=without).stderr


def test_a_gpus_number_counts_among_those_that_a_scheduler_has_granted(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    assert visible_gpus("cuda:1") == {"CUDA_VISIBLE_DEVICES": "6,7"}
