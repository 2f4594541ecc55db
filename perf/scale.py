"""Times commands on a generated catalogue of the paper's size, and on a tenth of it: `python -m perf.scale FOLDER`."""

import os
import subprocess
import sys
import time
from math import nan
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

VOCABULARY, TITLE_WORDS, AISLES, BUNDLES = 60_000, 10, 2_000, 5_444
STAND_IN = Path(__file__).with_name("stand_in_encoder.py")
WITH_STAND_IN = ["--plugin", str(STAND_IN), "--set", 'blend.encoders=["stand-in"]']
COMMANDS = [
    "data check shop",
    "run --datasets shop --methods popularity,cooccurrence,itemknn,rules,tfidf --settings warm",
    "run --datasets shop --methods popularity,cooccurrence,itemknn,rules,tfidf --settings warm",
    "leaderboard",
    "compare rules tfidf --dataset shop",
    "complete --dataset shop --method tfidf --items 1,2001",
    "complete --dataset shop --method tfidf --items 1,2001",
    "export --dataset shop --method tfidf --to tfidf.parquet",
    "propose --dataset shop --method rules --to proposed.csv",
    "report --dataset shop --to report.html",
    "run --datasets shop --methods blend --settings warm",
    "run --datasets shop --methods rerank --settings warm",
    "complete --dataset shop --method rerank --items 1,2001 --as-tested",
    "run --datasets shop --methods ease --settings warm",
    "run --datasets shop --methods als --settings warm",
    "run --datasets shop --methods tfidf --settings warm --candidates catalogue",
    "run --datasets shop --methods lightgcn --settings warm --set lightgcn.max_epochs=1",
    "export --dataset shop --method blend-dense --to dense.npz --as-tested",
]


def write_catalogue(folder: Path, items: int, purchases: int, bundles: int) -> None:
    """Items in aisles. Each user buys three of one aisle in a day, which makes two relations."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice(list("etaoinshrdlucmfwy"), (VOCABULARY, 6))], object)
    chosen = (VOCABULARY ** rng.random((items, TITLE_WORDS))).astype(int)  # Zipf's law
    aisles = np.arange(items) % AISLES
    chosen[:, 0] = VOCABULARY - 1 - aisles
    titles = [" ".join(title) for title in words[chosen]]

    def triples(count: int) -> pd.DataFrame:
        first = rng.integers(items // AISLES, size=(count, 1))
        places = (first + rng.integers(1, items // AISLES // 2, (count, 3)).cumsum(axis=1)) % (items // AISLES)
        members = places * AISLES + rng.integers(AISLES, size=(count, 1))
        return pd.DataFrame({"group": np.repeat(np.arange(count), 3), "item_id": members.ravel()})

    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(
        {"item_id": range(items), "title": titles, "category": [f"Shop > {aisle}" for aisle in aisles]}
    ).to_csv(folder / "items.csv", index=False)
    triples(bundles).rename(columns={"group": "bundle_id"}).to_csv(folder / "bundles.csv", index=False)
    log = triples(purchases // 3).rename(columns={"group": "user_id"}).assign(timestamp=1_400_000_000)
    log.to_csv(folder / "interactions.csv", index=False)


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of the command's largest process in GB. Both are NaN if it fails."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "bench", *arguments]
    environment = {**os.environ, "BENCH_CACHE_DIR": str(folder / "cache")}
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return (time.perf_counter() - began, gigabytes) if status == 0 else (nan, nan)


def main(
    folder: Annotated[Path, typer.Argument(help="A new scratch folder.")],
    items: int = 469_000,
    purchases: int = 1_950_000,
) -> None:
    folder = folder.resolve()
    folder.mkdir(parents=True)
    tenth, whole = folder / "tenth", folder / "whole"
    write_catalogue(tenth / "shop", items // 10, purchases // 10, BUNDLES // 10)
    write_catalogue(whole / "shop", items, purchases, BUNDLES)
    typer.echo("| Command | A tenth: seconds | Seconds | Ratio | Peak GB |\n|---|---|---|---|---|")
    for number, command in enumerate(COMMANDS):
        label = "the same again" if number and command == COMMANDS[number - 1] else f"`{command}`"
        arguments = command.split() + WITH_STAND_IN * ("blend" in command or "rerank" in command)
        (small, _), (large, gigabytes) = measure(arguments, tenth), measure(arguments, whole)
        typer.echo(f"| {label} | {small:.1f} | {large:.1f} | {large / small:.1f} | {gigabytes:.1f} |")


if __name__ == "__main__":
    typer.run(main)
