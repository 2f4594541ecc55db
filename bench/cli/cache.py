from typing import Annotated

import typer

from bench.cli import options

app = typer.Typer(help="See and clear trained models and other cached work.", no_args_is_help=True)


@app.command()
def show(cache_dir: options.CacheDir = None) -> None:
    """Print where the cache is, and what takes its space."""
    from tabulate import tabulate

    from bench.cache import usage
    from bench.folders import cache_folder

    sizes = usage(cache_dir)
    typer.echo(f"{cache_folder(cache_dir)}: {sum(sizes.values()) / 1e6:,.1f} MB")
    if sizes:
        typer.echo(tabulate([[name, size / 1e6] for name, size in sizes.items()], ["part", "MB"], floatfmt=",.1f"))


@app.command()
def clear(
    method: Annotated[str | None, typer.Option(help="Only this method's trained models.")] = None,
    cache_dir: options.CacheDir = None,
) -> None:
    """Delete cached work. Stored results, your datasets and downloaded weights stay."""
    from bench.cache import clear

    typer.echo(f"Freed {clear(cache_dir, method) / 1e6:,.1f} MB.")
