"""The commands and their help."""

from collections.abc import Callable
from typing import Annotated, Literal

import typer

from featsift.cli.option_groups import Command, SectionedCommand, option, with_option_groups
from featsift.cli.options import (
    OUTPUT,
    MemorySize,
    Names,
    OutputFlags,
    ProblemFlags,
    Quiet,
    ReadingFlags,
    ResultArgument,
    RunningFlags,
    TableArgument,
    TargetColumns,
    Top,
)
from featsift.importance.methods import chosen_options, method_options
from featsift.report.text import listed
from featsift.version import __version__

_RANKING = "Ranking"
_SELECTING = "Selecting"
_METHOD_HELP = (
    f"{listed(method_options(), last='or')}; can repeat. By default, {listed(chosen_options(None))}."
)


def _examples(*lines: str) -> str:
    # \b keeps the lines from being wrapped into one paragraph.
    return "\b\nExamples:\n" + "\n".join(f"  featsift {line}" for line in lines)


app = typer.Typer(
    help="Which columns of a table matter, which to drop, and proof that the smaller model is as good.",
    epilog=_examples(
        "rank homes.csv --target price",
        "select homes.csv --target price --report homes.html",
        "select homes.csv --target price --json > result.json",
        "apply result.json new_homes.csv -o smaller.csv",
    ),
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={
        "help_option_names": ["--help", "-h"],
        # Typer loads pydantic to check any value but a plain bool, which doubles the time of help.
        "default_map": {"help": False, "install_completion": False, "show_completion": False},
    },
)


def _command(*examples: str) -> Callable[[Command], Command]:
    """Add a function to the program as a command, with examples at the foot of its help."""

    def register(function: Command) -> Command:
        add_to_app = app.command(cls=SectionedCommand, epilog=_examples(*examples))
        return add_to_app(with_option_groups(function))

    return register


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"featsift {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@_command(
    "rank homes.csv --target price",
    "rank visits.xlsx --target relapse --group patient --report out.html",
    "rank iris.data --target last --classic",
)
def rank(
    context: typer.Context,
    file: TableArgument,
    target: TargetColumns,
    *,
    problem: ProblemFlags,
    method: Annotated[
        Names, option(_RANKING, "--method", "NAME", _METHOD_HELP, autocompletion=method_options)
    ] = None,
    classic: Annotated[
        bool, option(_RANKING, "--classic", None, "The textbook form of each method.")
    ] = False,
    reading: ReadingFlags,
    running: RunningFlags,
    out: Annotated[
        str | None, option(OUTPUT, "--output -o", "OUT", "Also write the scores as a table.")
    ] = None,
    output: OutputFlags,
) -> None:
    """Show the columns' importances side by side.

    Scores every column by each method that --method names. Options that take COL can repeat.
    """
    from featsift.cli.analysis import Job

    job = Job(context, file, target, problem, reading, running, output, out)
    job.rank(method=method, classic=classic)


@_command(
    "select homes.csv --target price --report homes.html",
    "select sales.parquet --target sold --time date -o smaller.parquet",
    "select train.csv --target churn --test test.csv --json > out.json",
)
def select(
    context: typer.Context,
    file: TableArgument,
    target: TargetColumns,
    *,
    problem: ProblemFlags,
    strategy: Annotated[
        Literal["shadow", "boruta", "stability", "lasso", "rfe"],
        option(_SELECTING, "--strategy", "NAME", "shadow, boruta, stability, lasso or rfe."),
    ] = "shadow",
    fdr: Annotated[
        float, option(_SELECTING, "--fdr", "SHARE", "The share of relevant columns that may be noise.")
    ] = 0.1,
    tolerance: Annotated[
        float | None,
        option(_SELECTING, "--tolerance", "LOSS", "How much of the score the kept columns may lose."),
    ] = None,
    keep: Annotated[
        Names, option(_SELECTING, "--keep", "COL", "Keep a column, and judge others by what they add.")
    ] = None,
    max_columns: Annotated[int | None, option(_SELECTING, "--max-columns", "N", "Keep at most N.")] = None,
    n_columns: Annotated[int | None, option(_SELECTING, "--columns", "K", "Keep exactly K.")] = None,
    test: Annotated[
        str | None, option(_SELECTING, "--test", "FILE", "Prove the choice on this table's rows.")
    ] = None,
    no_proof: Annotated[
        bool, option(_SELECTING, "--no-proof", None, "Skip the proof, which takes most of the time.")
    ] = False,
    reading: ReadingFlags,
    running: RunningFlags,
    out: Annotated[
        str | None, option(OUTPUT, "--output -o", "OUT", "Write the kept columns and the target.")
    ] = None,
    output: OutputFlags,
) -> None:
    """Decide which columns to keep, and prove it on unseen rows.

    Gives every column a verdict: keep, suspect, redundant, weak or no evidence. Options that take COL can
    repeat.
    """
    from featsift.cli.analysis import Job

    job = Job(context, file, target, problem, reading, running, output, out, test)
    job.select(
        strategy=strategy,
        fdr=fdr,
        tolerance=tolerance,
        keep=keep,
        max_columns=max_columns,
        n_columns=n_columns,
        proof=not no_proof,
    )


@_command(
    "apply result.json new_homes.csv -o smaller.csv", "apply result.json homes.csv --columns 5 -o five.csv"
)
def apply(
    result: ResultArgument,
    file: TableArgument,
    *,
    n_columns: Annotated[
        int | None, option(_SELECTING, "--columns", "K", "Take the best K, in place of the kept columns.")
    ] = None,
    reading: ReadingFlags,
    memory: MemorySize = None,
    out: Annotated[
        str, option(OUTPUT, "--output -o", "OUT", "The table to write; its extension is its format.")
    ],
    quiet: Quiet = False,
) -> None:
    """Cut another file down to the kept columns.

    Every row stays, and values stay as typed. The file need not have the target. The selection's reading
    options are used again where they fit.
    """
    from featsift.cli.stored import apply_result

    apply_result(result, file, n_columns, reading, memory, out, quiet)


@_command("report result.json -o result.html", "report result.json --top 10")
def report(
    result: ResultArgument,
    out: Annotated[
        str | None,
        option(OUTPUT, "--output -o", "OUT.html", "The page to write. Without it, print the table."),
    ] = None,
    top: Top = None,
    quiet: Quiet = False,
) -> None:
    """Draw a stored result again, with no recomputing."""
    from featsift.cli.stored import draw_result

    draw_result(result, out, top, quiet)


@_command("compile")
def compile(quiet: Quiet = False) -> None:
    """Compile now, so that no later run has to.

    For a container image or a shared install. The code goes to the user's cache folder, or to the folder that
    NUMBA_CACHE_DIR names.
    """
    from featsift.cli.compiling import compile_kernels

    compile_kernels(quiet)
