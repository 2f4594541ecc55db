"""The benchmark harness. Each function here is what one command runs; it is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.report.frame import load_results as load_results
    from bench.report.lookup import compare as compare
    from bench.report.lookup import table as table
    from bench.report.site import leaderboard as leaderboard
    from bench.runs.contract import check_method as check_method
    from bench.runs.run import run as run
    from bench.serving.backtesting import backtest as backtest
    from bench.serving.completion import complete as complete
    from bench.serving.exporting import export as export
    from bench.serving.handle import Completer as Completer
    from bench.serving.page.writing import write_report as write_report
    from bench.serving.proposing import propose as propose
    from bench.studies.study import study as study
    from bench.tuning import tune as tune
    from bench.tuning import validate as validate

_HOMES = {
    "Completer": "serving.handle",
    "backtest": "serving.backtesting",
    "check_method": "runs.contract",
    "compare": "report.lookup",
    "complete": "serving.completion",
    "export": "serving.exporting",
    "leaderboard": "report.site",
    "load_results": "report.frame",
    "propose": "serving.proposing",
    "run": "runs.run",
    "study": "studies.study",
    "table": "report.lookup",
    "tune": "tuning",
    "validate": "tuning",
    "write_report": "serving.page.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bench' has no attribute '{name}'")
    return getattr(import_module(f"bench.{_HOMES[name]}"), name)
