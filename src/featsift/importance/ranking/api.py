"""From a raw table to a Ranking."""

from collections.abc import Sequence
from typing import Any

from featsift.dataset import FeatureGroupsLike
from featsift.docstrings import shared_parameters
from featsift.importance.methods import METHODS, chosen_options
from featsift.importance.order import combine_evidence
from featsift.importance.ranking.assembling import assemble_ranking
from featsift.importance.ranking.several import pooled_ranking
from featsift.keywords import corrects_keywords
from featsift.results import Ranking
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState
from featsift.runtime.side_by_side import compiles_side_by_side
from featsift.studies import Studies
from featsift.study import SharedOptions, Study


@survives_fork
@compiles_side_by_side
@corrects_keywords
@shared_parameters()
def rank(
    X: Any,
    y: Any,
    *,
    method: str | Sequence[str] | None = None,
    classic: bool = False,
    task: str | None = None,
    drop: Sequence[Any] | None = (),
    include: Sequence[Any] | None = (),
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    feature_groups: FeatureGroupsLike | None = None,
    scoring: Any = None,
    keep_codes: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> Ranking:
    """Score every column by Gini importance, Mean Decrease Accuracy and the Lasso, best first.

    Identifiers and constant columns are left out, and columns that may give the target away are pointed out.

    Parameters
    ----------
    $X
    $y
    method : str or list of str, optional
        Any of "gini", "mda" and "lasso". By default, all three. "shap" adds mean absolute SHAP for
        comparison, to the methods named beside it or else to all three.
    classic : bool, default=False
        Give the textbook form of each method, with its known biases.
    $task
    $drop
    $include
    $sample_weight
    $groups
    $time
    $feature_groups
    scoring : str, callable, or a dict of them by target, optional
        A scikit-learn scorer for Mean Decrease Accuracy.
    $keep_codes
    $random_state
    $n_jobs
    $client
    $memory
    $progress

    Returns
    -------
    Ranking
        The columns in order, each with a value and a 95% interval from every method.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> rng = np.random.default_rng(0)
    >>> noise, weak, strong, error = rng.normal(size=(4, 300))
    >>> X = {"id": np.arange(300), "noise": noise, "weak": weak, "strong": strong}
    >>> ranking = fs.rank(X, 3 * strong + weak + error)
    >>> ranking.names
    ['strong', 'weak', 'noise']
    >>> ranking.excluded
    [Exclusion(name='id', reason='a row number')]
    """
    options = SharedOptions.from_arguments(locals())
    chosen = chosen_options(method)
    studies = Studies.load(X, y, options, keep_odd_rows=classic, in_own_units=classic).screened(include)
    return pooled_ranking(studies, [_rank_one_target(study, chosen, classic) for study in studies.each])


def _rank_one_target(study: Study, chosen: list[str], classic: bool) -> Ranking:
    scoring = study.scoring
    study.methods = tuple(each.key for each in METHODS if each.option in chosen)
    study.mda_scoring = scoring
    if classic:
        # Imported here, since it compiles kernels that the default does not need.
        from featsift.importance.ranking.classic import classic_ranking

        ranking = classic_ranking(study)
    else:
        ranking = rank_study(study)
    ranking.settings = {
        "method": chosen,
        "classic": classic,
        "scoring": None if scoring is None else getattr(scoring, "__name__", str(scoring)),
        "weighted": study.dataset.has_given_weights,
        "grouped": "group" in study.dataset.role_names,
        "timed": "time" in study.dataset.role_names,
        "declined": list(study.dataset.declined_roles),
    }
    return ranking


def rank_study(study: Study) -> Ranking:
    """Of a screened table, by each of `study.methods`."""
    scores = {method.key: method.score(study) for method in METHODS if method.key in study.methods}
    return assemble_ranking(study, scores, combine_evidence(study, study.methods))


def rank_for_selection(study: Study, lasso_only: bool) -> Ranking:
    """The scores that stand beside the verdicts: all but the slow conditional one, from smaller models."""
    study.is_brief = True
    study.methods = ("lasso",) if lasso_only else ("gini", "gini_corrected", "mda", "lasso")
    return rank_study(study)
