"""Writing tables to files."""

from featsift.tables.writing.columns import output_form, write_columns, write_table

__all__ = ["output_form", "write_columns", "write_table"]
