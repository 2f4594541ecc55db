"""After each fault, a plain repeat of the command must end with an unbroken run's scores."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import bench
from bench import cache
from bench.errors import StoreError

FITS_SLOWLY = """
def fit():
    with open(os.environ.get("FITS", os.devnull), "a") as fits:
        fits.write(".")
    time.sleep(0.15)
    return {"table": np.random.default_rng(context.seed).normal(size=(999, 64))}
return Embeddings(context.fitted("table", fit)["table"][items.ids])
"""
SCORES = ["setting", "method", "seed", "status", "recall@20", "ndcg@20"]


@pytest.fixture
def job(plugin, shop, tmp_path):
    class Job:
        out, cache_dir, file = tmp_path / "out", tmp_path / "cache", plugin("slow", FITS_SLOWLY)

        def arguments(self):
            what = ["--methods", "slow,cooccurrence", "--datasets", shop, "--seeds", "0,1,2", "--plugin", self.file]
            return ["run", *map(str, [*what, "--out", self.out, "--cache-dir", self.cache_dir])]

        def start(self, **options):
            command = [sys.executable, "-m", "bench", *self.arguments()]
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
            return subprocess.Popen(command, start_new_session=True, **pipes, **options)

        def run(self, out=out, cache_dir=cache_dir):
            bench.run("slow,cooccurrence", shop, seeds="0,1,2", plugins=[self.file], out=out, cache_dir=cache_dir)
            return bench.load_results(out)[SCORES]

        def assert_recovers(self):
            pd.testing.assert_frame_equal(self.run(), self.run(tmp_path / "unbroken", tmp_path / "own-cache"))
            assert bench.leaderboard(self.out, check=True) == []

    return Job()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_interruptions_at_random_moments_lose_nothing(job, blow):
    rng, stored = np.random.default_rng(blow), set()
    for _ in range(2):
        # A shell's background jobs ignore SIGINT, and so would their children.
        process = job.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        next(line for line in process.stderr if "R@20" in line or "to run" in line)
        time.sleep(rng.uniform(0, 0.3))
        workers = psutil.Process(process.pid).children()
        process.send_signal(blow)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        _, alive = psutil.wait_procs(workers, timeout=5)
        assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
        assert stored <= (stored := set(job.out.rglob("[!.]*.json")))
    assert "failed" not in set(bench.load_results(job.out)["status"])
    job.assert_recovers()


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_while_a_result_is_packed_shows_no_traceback(job, blow):
    script = (
        "import signal, types, bench.cli, bench.results.records as records\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"records.zlib = types.SimpleNamespace(compress=lambda *_: signal.raise_signal({int(blow)}))\n"
        "bench.cli.main()"
    )
    done = subprocess.run([sys.executable, "-c", script, *job.arguments()], capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr and done.returncode == 128 + blow


@pytest.mark.parametrize("room", [300, 30_000])
def test_a_full_disk_loses_nothing(job, room):
    process = job.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    errors = process.communicate(timeout=120)[1]
    assert process.returncode != 0
    assert f"File too large: '{job.out.parent}" in errors
    assert "Traceback" not in errors
    assert not list(job.out.parent.rglob(".partial-*"))
    job.assert_recovers()


def test_truncated_cache_entries_are_made_again(job):
    job.run()
    entries = [path for path in job.cache_dir.rglob("*") if path.suffix in (".npz", ".json")]
    assert len(entries) == 10
    for path in entries:
        os.truncate(path, path.stat().st_size // 2)
    shutil.rmtree(job.out)
    job.assert_recovers()


def test_two_runs_share_a_cache_and_an_output_folder(job, tmp_path):
    processes = [job.start(env={**os.environ, "FITS": str(tmp_path / "fits")}) for _ in range(2)]
    errors = [process.communicate(timeout=120)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], errors
    assert len((tmp_path / "fits").read_text()) == 6
    job.assert_recovers()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "is damaged"),
        (lambda text: text.replace('"above": "eN', '"above": "xx'), "is damaged"),
        (lambda text: json.dumps({**json.loads(text), "format_version": 99}), "newer release"),
    ],
)
def test_a_bad_result_file_is_named_and_left_alone(shop, tmp_path, damage, message):
    bench.run("random", shop, settings="warm", out=tmp_path)
    (path,) = tmp_path.rglob("random.*.json")
    path.write_text(damaged := damage(path.read_text()))
    for command in (lambda: bench.run("random", shop, out=tmp_path), lambda: bench.leaderboard(tmp_path)):
        with pytest.raises(StoreError, match=f"{path}.*{message}"):
            command()
    assert path.read_text() == damaged


def test_format_version_1_opens(tmp_path):
    out = shutil.copytree(Path(__file__).parent / "format_v1", tmp_path / "out")
    expected = pd.read_csv(out / "results.csv")
    bench.leaderboard(out)
    pd.testing.assert_frame_equal(pd.read_csv(out / "results.csv")[list(expected)], expected)
    bench.run("popularity", "demo", settings="warm", out=out)
    assert "Similarity" in (out / "demo.studies.md").read_text()


def test_the_cache_can_be_seen_and_cleared_without_touching_other_files(job, cli):
    job.run()
    thesis = job.cache_dir / "models" / "thesis-0123456789abcdef" / "weights.npz"
    thesis.parent.mkdir()
    thesis.write_text("mine")
    assert "models: slow" in cli("cache", "show", "--cache-dir", job.cache_dir).stdout
    assert cli("cache", "clear", "--cache-dir", job.cache_dir).returncode == 0
    assert cache.usage(job.cache_dir) == {}
    assert [path for path in job.cache_dir.rglob("*") if path.is_file()] == [thesis]


# A backtracking match holds the interpreter's lock, so the worker cannot end itself.
STUCK = "open({pid!r}, 'w').write(str(os.getpid()))\nimport re\nre.match('(a+)+$', 'a' * 99 + 'b')"


def test_sigterm_ends_a_worker_that_is_stuck(plugin, shop, tmp_path):
    pid = tmp_path / "pid"
    command = ["run", "--methods", "stuck", "--datasets", shop, "--plugin", plugin("stuck", STUCK.format(pid=str(pid)))]
    process = subprocess.Popen([sys.executable, "-m", "bench", *command], cwd=tmp_path)
    while process.poll() is None and not (pid.exists() and pid.read_text()):
        time.sleep(0.05)
    process.terminate()
    assert process.wait(60) == 143
    assert not psutil.pid_exists(int(pid.read_text()))


def test_a_time_limit_fails_the_row_and_the_run_goes_on(plugin, shop, tmp_path):
    file = plugin("stuck", STUCK.format(pid=str(tmp_path / "pid")))
    results = bench.run("stuck", shop, plugins=[file], time_limit=1.5, out=tmp_path)
    assert results["reason"].tolist() == ["it ran past the time limit of 1.5 s"] * 2
