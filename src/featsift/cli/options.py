"""Every shared option. Outside `OutputFlags`, a field is passed to the library under its own name.

`exposure` and `event` go into the target.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from featsift.cli.option_groups import option

OUTPUT = "Output"
# Each of these declares an option under one heading of the help.
_problem = partial(option, "The problem")
_reading = partial(option, "Reading")
_running = partial(option, "Running")
_output = partial(option, OUTPUT)

Names = list[str] | None
TableArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A table: CSV, Excel, Parquet, Arrow, JSON, SPSS, Stata, SAS, ARFF or svmlight; "
        "a folder or quoted pattern of Parquet or CSV files; or - for standard input.",
    ),
]
ResultArgument = Annotated[str, typer.Argument(metavar="RESULT.json", help="What --json printed.")]
TargetColumns = Annotated[
    list[str],
    _problem(
        "--target -t", "COL", "The column to predict: a name, a position from 1, or 'last'. Can repeat."
    ),
]
Top = Annotated[
    int | None,
    _output("--top", "N", "Rows of the table to show; 0 is all. By default 20, or all that are kept.", min=0),
]
MemorySize = Annotated[
    str | None, _running("--memory", "SIZE", "Stream tables past this, such as 2GB. By default, half of all.")
]
Quiet = Annotated[bool, _output("--quiet -q", None, "Print no progress or notices.")]


def _known_tasks() -> list[str]:
    from featsift.dataset.targets.kinds import KINDS

    return [kind.task for kind in KINDS]


@dataclass
class ProblemFlags:
    task: Annotated[
        str | None,
        _problem(
            "--task",
            "TASK",
            "The kind of target: classification, regression or count. By default the target decides.",
            autocompletion=_known_tasks,
        ),
    ] = None
    exposure: Annotated[
        str | None, _problem("--exposure", "COL", "The time or size that the target was counted over.")
    ] = None
    event: Annotated[
        str | None,
        _problem("--event", "COL", "Whether the target's time ended in the event or was censored."),
    ] = None
    drop: Annotated[Names, _problem("--drop", "COL", "Leave a column out.")] = None
    include: Annotated[
        Names, _problem("--include", "COL", "Score a column that would be left out, such as an identifier.")
    ] = None
    keep_codes: Annotated[
        bool, _problem("--keep-codes", None, "Score a code such as -999 as a number, and not as missing.")
    ] = False
    sample_weight: Annotated[Names, _problem("--weight", "COL", "The rows' weights.")] = None
    groups: Annotated[
        Names, _problem("--group", "COL", "Rows with one value, such as a patient's, stay together.")
    ] = None
    time: Annotated[Names, _problem("--time", "COL", "The rows' order in time.")] = None
    no_group: Annotated[bool, _problem("--no-group", None, "Do not act on subjects that are detected.")] = (
        False
    )
    no_time: Annotated[bool, _problem("--no-time", None, "Do not act on a time that is detected.")] = False
    scoring: Annotated[
        str | None, _problem("--scoring", "NAME", "A scikit-learn scorer, such as roc_auc or r2.")
    ] = None


@dataclass
class ReadingFlags:
    encoding: Annotated[str | None, _reading("--encoding", "NAME", "Such as utf-8, gb18030 or cp1252.")] = (
        None
    )
    delimiter: Annotated[
        str | None, _reading("--delimiter", "CHAR", "One character, or comma, semicolon, tab, bar or space.")
    ] = None
    header: Annotated[
        str | None, _reading("--header", "yes|no|N", "Whether there is a header, or its line number.")
    ] = None
    na: Annotated[
        Names, _reading("--na", "[COL=]VALUE", "A further value that means missing, everywhere or in COL.")
    ] = None
    sheet: Annotated[
        str | None, _reading("--sheet", "NAME", "A workbook's sheet, by name or by number from 1.")
    ] = None
    categorical: Annotated[Names, _reading("--categorical", "COL", "Read a column as categories.")] = None
    numeric: Annotated[Names, _reading("--numeric", "COL", "Read a column as numbers.")] = None
    decimal: Annotated[
        str | None, _reading("--decimal", "point|comma", "The decimal mark, where 1,234 could be either.")
    ] = None
    date_order: Annotated[
        str | None, _reading("--date-order", "ORDER", "dmy, mdy or ymd, where 01/02/03 could be any.")
    ] = None
    transpose: Annotated[
        bool, _reading("--transpose", None, "The samples are in the file's columns, as in a table of genes.")
    ] = False


@dataclass
class RunningFlags:
    random_state: Annotated[int, _running("--seed", "N", "The same seed gives the same result.")] = 0
    n_jobs: Annotated[
        int | None, _running("--jobs -j", "N", "Threads. By default, every core that the process may use.")
    ] = None
    memory: MemorySize = None
    client: Annotated[
        str | None, _running("--scheduler", "ADDRESS", "Run on a Dask cluster, such as tcp://head:8786.")
    ] = None


# These change how fast the answer comes and never what it is, so a result does not record them.
NOT_RECORDED = {"n_jobs", "memory", "client"}


@dataclass
class OutputFlags:
    json: Annotated[bool, _output("--json", None, "Print the whole result as JSON.")] = False
    report: Annotated[str | None, _output("--report", "OUT.html", "Also write a page to share.")] = None
    top: Top = None
    quiet: Quiet = False
