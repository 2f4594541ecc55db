from typing import Annotated

import typer

from bench.cli import options


def show(
    method: Annotated[str | None, typer.Argument(help="Show this method's settings.")] = None,
    plugin: options.Plugin = None,
    data_dir: options.DataDir = None,
) -> None:
    """List the methods and datasets, or one method's settings."""
    from tabulate import tabulate

    from bench.data.source import available
    from bench.folders import data_folder
    from methods.method import Profile
    from methods.registry import discover

    registry = discover(plugin or ())
    if method:
        entry = registry[method]
        profiles = [Profile.SMOKE, Profile.PAPER]
        presets = [entry.method.profiles.get(profile, {}) for profile in profiles]
        settings = [
            [
                name,
                *map(_shown, [field.default, *(preset.get(name, "") for preset in presets), field.description or ""]),
            ]
            for name, field in entry.method.Config.model_fields.items()
        ]
        typer.echo(f"{entry.name}: {entry.summary}\n")
        typer.echo(
            tabulate(settings, ["setting", "default", *profiles, "meaning"]) if settings else "It has no settings."
        )
        return
    rows = [
        [name, entry.family, "yes" if entry.cold else "no", entry.summary] for name, entry in registry.entries.items()
    ]
    rows += [[name, "", "", reason] for name, reason in registry.broken.items()]
    typer.echo(tabulate(rows, ["method", "family", "cold", "what it is"]))
    typer.echo("\n" + tabulate(available(data_folder(data_dir)), ["dataset", ""], disable_numparse=True))


def _shown(value: object) -> str:
    return " ".join(str(list(value) if isinstance(value, tuple) else value).split())
