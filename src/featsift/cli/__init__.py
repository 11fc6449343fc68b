"""The command line: a thin client of the library. Numerical libraries load only once a command runs."""

from featsift.cli.interrupts import stopping_promptly


def main() -> None:
    with stopping_promptly():
        from featsift.cli.commands import app

        app(prog_name="featsift")
