"""What must agree between the parts of a stored result, beyond each part's type."""

from collections.abc import Iterator

from featsift.results.records import Cluster, ColumnResult, LassoCurve, TargetProfile

# More rows than any table has, and few enough to be summed as 64-bit integers.
_MOST_ROWS = 10**15


def inconsistencies(
    columns: list[ColumnResult], clusters: list[Cluster], lasso_path: LassoCurve | None
) -> Iterator[str]:
    """Each as a phrase for an error message."""
    if not columns:
        yield "`columns` is empty"
    for column in columns:
        if column.cluster is not None and not 0 <= column.cluster < len(clusters):
            yield f"the cluster of {column.name!r} is not in `clusters`"
        if column.profile:
            for fault in _of_profile(column.profile):
                yield f"in the profile of {column.name!r}, {fault}"
    if lasso_path:
        paths = list(lasso_path.coefficients.values())
        if lasso_path.cv_loss or lasso_path.cv_error:
            paths += [lasso_path.cv_loss, lasso_path.cv_error]
        if any(len(path) != len(lasso_path.alphas) for path in paths):
            yield "the lists of `lasso_path` differ in length"


def _of_profile(profile: TargetProfile) -> Iterator[str]:
    if not len(profile.labels) == len(profile.counts) == len(profile.means):
        yield "`labels`, `counts` and `means` differ in length"
    if any(len(means) != max(len(profile.classes), 1) for means in profile.means):
        yield "`means` does not match `classes`"
    if not all(0 < count < _MOST_ROWS for count in profile.counts):
        yield "`counts` are not numbers of rows"
