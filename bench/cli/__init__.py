"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import signal
import sys

import typer

from bench.cli import (
    cache,
    check_method,
    complete,
    data,
    export,
    leaderboard,
    listing,
    lookup,
    propose,
    report,
    run,
    study,
    tune,
)
from bench.runs.environment import spare_the_collector
from methods.errors import Skip, UserError

app = typer.Typer(
    help="Given some items of a bundle, which item representation best finds the rest?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(leaderboard.leaderboard)
app.command()(lookup.compare)
app.command()(lookup.table)
app.command("list")(listing.show)
app.command()(tune.tune)
app.command()(study.study)
app.command()(complete.complete)
app.command()(propose.propose)
app.command()(report.report)
app.command()(export.export)
app.command()(check_method.check_method)
app.add_typer(data.app, name="data")
app.add_typer(cache.app, name="cache")


def main() -> None:
    spare_the_collector()
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)  # so the worker is ended too

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # a shell's background jobs ignore it
        signal.signal(signal.SIGINT, stop)
    try:
        app(prog_name="bench")
    except (UserError, Skip, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except Exception:
        if received:  # pydantic turns an interruption of its work into an error of its own
            sys.exit(128 + received[0])
        raise
