"""Formats that are not read, known by their first bytes, each with a way to convert it."""

import re

from featsift.errors import InputError

_SAVE_FROM_PYTHON = "and pass the table in Python or save it as CSV or Parquet"
_FROM_MATLAB = (
    'In MATLAB, run writetable(table, "table.csv"), or writematrix for a matrix. '
    "In Python, scipy.io.loadmat reads versions before 7.3"
)
_FROM_PICKLE = f"If you trust it, read it with pandas.read_pickle, {_SAVE_FROM_PYTHON}"
_UNPACK = "Unpack it, and name the table to read"

# A pattern for the file's start, what the file is, and the remedy.
_FORMATS = [
    (rb"RD[XAB][23]\r?\n", "an RData file", 'In R, load() it and run write.csv(table, "table.csv")'),
    (
        rb"X\n\0\0\0[\x02\x03]|A\r?\n[23]\r?\n\d{6}\r?\n",
        "an RDS file of R",
        'In R, run write.csv(readRDS("table.rds"), "table.csv")',
    ),
    (
        rb"MATLAB \d\.\d MAT-file",
        "a MATLAB MAT file",
        _FROM_MATLAB,
    ),
    (rb"\x89HDF\r\n", "an HDF5 file", f"Read it with pandas.read_hdf, h5py or anndata, {_SAVE_FROM_PYTHON}"),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", f"Read it with xarray.open_dataset, {_SAVE_FROM_PYTHON}"),
    (rb"\x93NUMPY", "a NumPy array", f"Read it with numpy.load, {_SAVE_FROM_PYTHON}"),
    (
        rb"\x80[\x02-\x05][\x95c(\]}]",
        "a Python pickle",
        _FROM_PICKLE,
    ),
    (
        rb"SQLite format 3\0",
        "an SQLite database",
        'Export a table: sqlite3 -header -csv FILE "select * from TABLE" > table.csv',
    ),
    (rb".{8}DUCK.\0\0\0", "a DuckDB database", "In DuckDB, run COPY table TO 'table.parquet'"),
    (rb"\0\x01\0\0Standard (Jet|ACE) DB", "an Access database", "In Access, export a table as xlsx or CSV"),
    (
        rb"ORC[\0-\x08\x0e-\x1f]|ORC\n.{0,8}\0",
        "an ORC file",
        f"Read it with pandas.read_orc, {_SAVE_FROM_PYTHON}",
    ),
    (rb"Obj\x01", "an Avro file", f"Read it with polars.read_avro, {_SAVE_FROM_PYTHON}"),
    (
        rb"FEA1.{0,60}\0",
        "a Feather file of version 1",
        f"Read it with pandas.read_feather, {_SAVE_FROM_PYTHON}",
    ),
    (
        rb"[\x03\x30\x83\x8b\xf5].[\x01-\x0c][\x01-\x1f].{8}\0\0",
        "a dBase file",
        "Open it in LibreOffice or Excel, and save it as xlsx or CSV",
    ),
    (
        rb"\*\*COMPRESSED\*\* \*\*COMPRESSED\*\*",
        "a SAS CPORT file",
        "In SAS, restore it with PROC CIMPORT, and name the sas7bdat file",
    ),
    (
        rb"\0{12}\xc2\xea\x81\x63",
        "a SAS catalog of formats",
        "Name the sas7bdat file beside it, which then takes its labels from this one",
    ),
    (rb".{8}ENCRYPTEDSAV", "an encrypted SPSS file", "In SPSS, save it again with no password"),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (rb".{257}ustar(\00000|  \0)", "a tar archive", _UNPACK),
    (rb"\x89PNG\r\n|\xff\xd8\xff", "a picture", "Export the table itself as CSV or xlsx"),
    (
        rb"(?i)(?:\xef\xbb\xbf)?\s*(?:%PDF-|<\?xml|<!doctype|<html|<table)",
        "a web page or a document",
        "Export the table as CSV or xlsx",
    ),
]


# These have no mark at their start, or none in every version, so a binary file's extension names them.
_BY_EXTENSION = {
    ".mat": ("a MATLAB MAT file", _FROM_MATLAB),
    ".pkl": ("a Python pickle", _FROM_PICKLE),
    ".fst": ("an fst file of R", 'In R, run write.csv(fst::read_fst("table.fst"), "table.csv")'),
    ".jmp": ("a JMP table", "In JMP, export it as CSV"),
    ".mtw": ("a Minitab worksheet", "In Minitab, save it as CSV"),
    ".syd": ("a SYSTAT file", "In SYSTAT, save it as CSV"),
}


def refusal(head: bytes, extension: str = "") -> InputError | None:
    """The error for a file that starts with these bytes, if it is of such a format."""
    for pattern, kind, remedy in _FORMATS:
        if re.match(pattern, head, re.DOTALL):
            return _not_read(kind, remedy)
    if extension.lower() in _BY_EXTENSION and b"\0" in head:
        return _not_read(*_BY_EXTENSION[extension.lower()])
    return None


def _not_read(kind: str, remedy: str) -> InputError:
    return InputError(f"The file is {kind}, which featsift does not read. {remedy}.")
