"""Commands that run the recipe."""

import os
from pathlib import Path
from typing import Any

import click

from akv.cli import options
from akv.errors import AkvError
from akv.files import RECIPE

STAGE = click.IntRange(0, 10)
RECIPE_PARTS = ("run.sh", "path.sh", "cmd.sh", "conf", "egs", "local", "steps")


@click.command()
@click.option(
    "--stage", type=STAGE, help="Run this stage and later ones again. Without it, only what is out of date runs."
)
@click.option("--stop-stage", "--stop_stage", type=STAGE, default=10, help="The last stage to run.")
@options.conf
@options.overrides
@click.option("--data", type=options.FOLDER, help="A data directory. Without it, the simulated demo corpus is made.")
@click.option("--work", type=options.NEW_FOLDER, help="Where everything is written.  [default: work/<name of DATA>]")
@click.option("--nj", type=click.IntRange(1), help="Parallel jobs.  [default: the number of cores]")
@click.option("--cmd", default="local", envvar="AKV_CMD", help="local, slurm, or a launcher such as Kaldi's queue.pl.")
@options.device
@click.option("--recipe", type=options.FOLDER, default=RECIPE, hidden=True)
def run(**given: Any) -> None:
    """Run the recipe, as ./run.sh does."""
    from akv.recipe.start import Options, start

    start(Options(**given))


@click.command("recipe")
@click.argument("out", type=options.NEW_FOLDER)
def copy_recipe(out: Path) -> None:
    """Copy the recipe folder, to edit and run."""
    import shutil
    import sys

    if out.exists() and os.listdir(out):
        raise AkvError(f"{out} is not empty")
    out.mkdir(parents=True, exist_ok=True)
    for name in RECIPE_PARTS:
        if (RECIPE / name).is_dir():
            shutil.copytree(RECIPE / name, out / name, ignore=shutil.ignore_patterns("__pycache__", "work"))
        else:
            shutil.copy(RECIPE / name, out / name)
    if sys.prefix != sys.base_prefix:
        (out / ".venv").symlink_to(sys.prefix)
    click.echo(f"Run {out / 'run.sh'}")


@click.command(hidden=True)
@click.argument("name")
@click.argument("arguments", nargs=-1)
def step(name: str, arguments: tuple[str, ...]) -> None:
    """Call a function of akv.recipe.stages; the scripts in steps/ do."""
    from importlib import import_module

    from akv.recipe.context import Context

    module, function = name.split(".")
    values = [int(word) if word.isdecimal() else Path(word) for word in arguments]
    getattr(import_module(f"akv.recipe.stages.{module}"), function)(Context(), *values)


COMMANDS = [run, copy_recipe, step]
