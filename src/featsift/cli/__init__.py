"""The command line: a thin client of the library. Numerical libraries load only once a command runs."""

import gc

from featsift.cli.interrupts import stopping_promptly


def main() -> None:
    # Importing and compiling make millions of small objects, and looking them over takes a tenth of the time.
    gc.set_threshold(50_000, 50, 100)
    with stopping_promptly():
        from featsift.cli.commands import app

        # On Windows, Typer would expand a quoted pattern into many arguments.
        app(prog_name="featsift", windows_expand_args=False)
