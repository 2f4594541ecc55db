"""Times each command on a generated catalogue of the paper's size: `python -m perf.scale FOLDER`."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

VOCABULARY, TITLE_WORDS, AISLES, BUNDLES = 60_000, 10, 2_000, 5_444
STAND_IN = Path(__file__).with_name("stand_in_encoder.py")


def write_catalogue(folder: Path, items: int, relations: int) -> None:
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
    triples(BUNDLES).rename(columns={"group": "bundle_id"}).to_csv(folder / "bundles.csv", index=False)
    log = triples(relations // 2).rename(columns={"group": "user_id"}).assign(timestamp=1_400_000_000)
    log.to_csv(folder / "interactions.csv", index=False)


def measure(arguments: list[str], folder: Path) -> str:
    """Seconds, and the peak memory of the command's largest process."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "bench", *arguments]
    environment = {**os.environ, "BENCH_CACHE_DIR": str(folder / "cache")}
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{time.perf_counter() - began:.1f} | {gigabytes:.1f}" if status == 0 else "failed | "


def main(
    folder: Annotated[Path, typer.Argument(help="A new scratch folder.")],
    items: int = 469_000,
    relations: int = 1_000_000,
) -> None:
    folder = folder.resolve()
    folder.mkdir(parents=True)
    write_catalogue(folder / "large", items, relations)
    blend = f'--plugin {STAND_IN} --set blend.encoders=["stand-in"]'
    commands = [
        "data check large",
        "run --datasets large --methods cooccurrence,itemknn,rules,tfidf --settings warm",
        "run --datasets large --methods cooccurrence,itemknn,rules,tfidf --settings warm",
        "run --datasets large --methods ease --settings warm",
        "run --datasets large --methods als --settings warm",
        "run --datasets large --methods tfidf --settings warm --candidates catalogue",
        "run --datasets large --methods lightgcn --settings warm --set lightgcn.max_epochs=1",
        "complete --dataset large --method tfidf --items 1,2001",
        "export --dataset large --method tfidf --to tfidf.parquet",
        "run --datasets large --methods blend --settings warm BLEND",
        "run --datasets large --methods rerank --settings warm BLEND",
        "complete --dataset large --method rerank --items 1,2001 --as-tested BLEND",
        "export --dataset large --method blend-dense --to dense.npz --as-tested BLEND",
    ]
    typer.echo("| Command | Seconds | Peak GB |\n|---|---|---|")
    for command in commands:
        typer.echo(
            f"| `{command.removesuffix(' BLEND')}` | {measure(command.replace('BLEND', blend).split(), folder)} |"
        )


if __name__ == "__main__":
    typer.run(main)
