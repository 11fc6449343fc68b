"""Writing tables to files."""

from featsift.tables.writing.columns import write_columns, write_table
from featsift.tables.writing.formats import output_form

__all__ = ["output_form", "write_columns", "write_table"]
