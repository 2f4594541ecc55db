"""Results as a DataFrame, and as results.csv."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.data.tables.writing import formula_safe
from bench.evaluate.metrics import DEFAULT_KS
from bench.report.standings import label_of
from bench.runs.records import Board, Result
from bench.runs.store import Store, Table, current


def load_results(out: str | Path = "leaderboard") -> pd.DataFrame:
    """The rows of `<out>/results.csv`, from the stored results."""
    return latest_frame(Store(Path(out)).tables())


def latest_frame(tables: Sequence[Table]) -> pd.DataFrame:
    """One row per dataset, setting, method and seed: the one that was asked for last."""
    pairs = [(table.board, result) for table in current(tables) for result in table.latest()]
    return results_frame(pairs).sort_values(
        ["dataset", "setting", "method", "seed"], ascending=[True, False, True, True], ignore_index=True
    )


def results_frame(pairs: Sequence[tuple[Board, Result]]) -> pd.DataFrame:
    ks = tuple(sorted({*DEFAULT_KS, *(k for _, result in pairs for k in result.ks)}))
    rows = [
        {
            "dataset": board.dataset,
            "setting": board.footing.setting,
            "method": result.method,
            "seed": result.seed,
            "status": result.outcome.status,
            "reason": result.outcome.reason,
            **(result.outcome.ranks.means(ks) if result.outcome.status == "ok" else {}),
            "seconds": result.outcome.seconds,
            "family": result.family,
            "label": label_of(result),
            "tuning_trials": result.tuning.trials if result.tuning else 0,
            "inputs": "+".join(result.outcome.inputs),
            "backbone": result.outcome.backbone,
            "notes": "; ".join(result.outcome.notes),
            "profile": board.footing.profile,
            "candidates": board.candidates,
            "queries": len(board.clusters),
            "synthetic": board.facts.synthetic,
            "data_fingerprint": board.facts.fingerprint,
        }
        for board, result in pairs
    ]
    first = ["dataset", "setting", "method", "seed", "status", "reason"]
    first += [f"{name}@{k}" for k in ks for name in ("recall", "ndcg")]
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=[*first, *(column for column in frame if column not in first)])


def as_csv(frame: pd.DataFrame) -> str:
    return formula_safe(frame).round(6).to_csv(index=False, lineterminator="\n")
