"""What must agree between the parts of a stored result, beyond each part's type."""

from collections.abc import Iterator

from featsift.results.records import Cluster, ColumnResult, LassoCurve, TargetProfile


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
            for fault in _profile_inconsistencies(column.profile):
                yield f"in the profile of {column.name!r}, {fault}"
    if lasso_path:
        paths = list(lasso_path.coefficients.values())
        if lasso_path.cv_loss or lasso_path.cv_error:
            paths += [lasso_path.cv_loss, lasso_path.cv_error]
        if any(len(path) != len(lasso_path.alphas) for path in paths):
            yield "the lists of `lasso_path` differ in length"


def _profile_inconsistencies(profile: TargetProfile) -> Iterator[str]:
    if not len(profile.labels) == len(profile.counts) == len(profile.means):
        yield "`labels`, `counts` and `means` differ in length"
    if any(len(means) != max(len(profile.classes), 1) for means in profile.means):
        yield "`means` does not match `classes`"
    # No table has more rows than this, and counts below it can be summed as 64-bit integers.
    if not all(0 < count < 10**15 for count in profile.counts):
        yield "`counts` are not numbers of rows"
