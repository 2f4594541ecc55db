"""Results as a DataFrame, and as results.csv."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.data.tables.writing import formula_safe
from bench.evaluate.metrics import DEFAULT_KS
from bench.report.standings import label_of
from bench.results.records import SETTINGS, Board, Outcome, Result
from bench.results.store import Store, Table, current


def load_results(out: str | Path = "leaderboard") -> pd.DataFrame:
    """The rows of `<out>/results.csv`, from the stored results."""
    return latest_frame(Store(Path(out)).tables())


def latest_frame(tables: Sequence[Table]) -> pd.DataFrame:
    """One row for each of the overview's tables, each variant of a method and each seed."""
    pairs = [(table.board, result) for table in current(tables) for result in table.latest()]
    pairs.sort(key=lambda pair: (label_of(pair[1]), pair[1].seed))
    pairs.sort(key=lambda pair: (pair[0].dataset, SETTINGS.index(pair[0].conditions.setting), pair[0].place))
    return results_frame(pairs)


def results_frame(pairs: Sequence[tuple[Board, Result]]) -> pd.DataFrame:
    ks = tuple(sorted({*DEFAULT_KS, *(k for _, result in pairs for k in result.ks)}))
    rows = [
        {
            "dataset": board.dataset,
            "setting": board.conditions.setting,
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
            "profile": board.conditions.profile,
            "ranked": board.conditions.candidates,
            "candidates": board.candidates,
            "queries": len(board.clusters),
            "synthetic": board.facts.synthetic,
            "data_fingerprint": board.facts.fingerprint,
            **_variety(board, result.outcome),
        }
        for board, result in pairs
    ]
    first = ["dataset", "setting", "method", "seed", "status", "reason"]
    first += [f"{name}@{k}" for k in ks for name in ("recall", "ndcg")]
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=[*first, *(column for column in frame if column not in first)])


def _variety(board: Board, outcome: Outcome) -> dict[str, float | None]:
    if outcome.suggestions is None:
        return {}
    outside = board.complement_queries
    recall = float(outcome.ranks.recall(20)[outside].mean()) if len(outside) else None
    return {"recall_outside_seed_categories": recall, **outcome.suggestions.model_dump()}


def as_csv(frame: pd.DataFrame) -> str:
    return formula_safe(frame).round(6).to_csv(index=False, lineterminator="\n")
