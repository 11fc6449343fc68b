"""Reading tables as people save them, and writing columns back as they were typed."""

from featsift.io.options import ReadOptions
from featsift.io.reading import find_target, read_file, read_table
from featsift.io.table_file import TableFile
from featsift.io.writing import output_form, write_columns, write_table

__all__ = [
    "ReadOptions",
    "TableFile",
    "find_target",
    "output_form",
    "read_file",
    "read_table",
    "write_columns",
    "write_table",
]
