"""The `akv` command. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import errno
import gc
import sys

import click

from akv.cli import compare, corpus, evaluation, make, model, recipe, validation
from akv.errors import AkvError


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        *recipe.COMMANDS,
        *corpus.COMMANDS,
        *evaluation.COMMANDS,
        *compare.COMMANDS,
        *model.COMMANDS,
        *validation.COMMANDS,
        *make.COMMANDS,
    ],
)
@click.version_option(package_name="akv")
def commands() -> None:
    """Tell whether two voices belong to close relatives."""


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would print a page of warnings about what was not freed
        gc.freeze()


def run_commands() -> None:
    # Full collections walk every object of PyTorch's modules: a second in all, while importing and at exit.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(_skip_last_collection)
    try:
        commands(prog_name="akv")
    except AkvError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error}" + ". Free some space, and run the same command again" * (error.errno == errno.ENOSPC)
        )


def main() -> None:
    if sys.argv[1:2] == ["make"]:
        from akv.recipe.warm import hand_over

        if (code := hand_over()) is not None:
            sys.exit(code)
    run_commands()
