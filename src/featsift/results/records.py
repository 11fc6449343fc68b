"""The parts of a result. Field names are the keys of the JSON format."""

from dataclasses import dataclass, field
from typing import Literal

Task = str  # that of a kind of target, such as "classification" or "regression"
SEVERAL_TARGETS = "several targets"  # the task of a result whose `by_target` has the rest
Kind = Literal["numeric", "categorical", "datetime", "text"]
Verdict = Literal["keep", "suspect", "redundant", "weak", "no_evidence"]


@dataclass(frozen=True)
class Score:
    """A value and its 95% interval.

    Attributes
    ----------
    value : float
        The estimate.
    low, high : float
        The ends of the interval.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> score = fs.rank(X, y, method="mda").columns[0].scores["mda"]
    >>> 0 < score.low < score.value < score.high
    True
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Notice:
    """Something that the user should know.

    Attributes
    ----------
    code : str
        A stable name for programs to test, such as "possible_leak".
    message : str
        The cause and the remedy. Its wording may change.
    columns : list of str
        The columns that it is about, if any.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> result = fs.rank({"length": X[:, 0], "answer": y}, y, method="mda")
    >>> [notice.columns for notice in result.warnings if notice.code == "possible_leak"]
    [['answer']]
    """

    code: str
    message: str
    columns: list[str] = field(default_factory=list)


def without_repeats(notices: list[Notice]) -> list[Notice]:
    """Steps that work on the same dataset each pass its notices on."""
    return list({notice.message: notice for notice in notices}.values())


@dataclass(frozen=True)
class Exclusion:
    """A column that was not scored.

    Attributes
    ----------
    name : str
        The column.
    reason : str
        Why it was left out.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> [exclusion.name for exclusion in fs.rank(X, y, method="mda", drop=["x0"]).excluded]
    ['x0']
    """

    name: str
    reason: str


@dataclass(frozen=True)
class TargetProfile:
    """The target against one column, in a few bins or levels.

    Attributes
    ----------
    labels : list of str
        The range or level of each bin.
    counts : list of int
        The rows in each bin.
    means : list of list of float
        For each bin: the mean target, the share of the positive class, or the share of each of `classes`.
    classes : list of str
        Empty unless there are more than two.
    least_rows : int
        The fewest rows that may stand behind a bin, a class or an edge. Release 0.1.0 set no such limit.
    is_scale : bool
        Whether the bins are a category's levels in their own order, such as low, medium and high.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> profile = fs.rank(X, y, method="mda").columns[0].profile
    >>> sum(profile.counts), profile.classes
    (150, ['0', '1', '2'])
    """

    labels: list[str]
    counts: list[int]
    means: list[list[float]]
    classes: list[str] = field(default_factory=list)
    least_rows: int = 1
    is_scale: bool = False


@dataclass(frozen=True)
class ColumnResult:
    """What was found about one column. Only `select` fills in `verdict` and what follows it.

    Attributes
    ----------
    name : str
        The column.
    kind : {"numeric", "categorical", "datetime", "text"}
        How it was read.
    scores : dict of Score
        By the key of each method, such as "mda".
    missing_share : float
        The share of its cells that are missing.
    lasso_sign : int
        The direction of its linear effect: 1, -1, or 0 where no single direction applies.
    cluster : int or None
        A position in the result's `clusters`.
    profile : TargetProfile or None
        Given for the leading columns.
    verdict : {"keep", "suspect", "redundant", "weak", "no_evidence"} or None
        Whether to keep it.
    reason : str or None
        The verdict in words.
    q_value : float or None
        The lowest false discovery rate at which it counts as relevant.
    covered_by : list of str
        The kept columns that make it redundant.
    chosen_share : float or None
        The share of the proof's folds that kept it.
    telling_words : list of str
        Of a column of sentences: the words that go with the target, the strongest first. Also from `rank`.
    stand_ins : list of str
        For a kept column, the dropped ones that could be swapped for it, the closest first.
    direction : int
        1 if the target, or the positive class, rises with the column alone, and -1 if it falls. 0 where the
        profile has no trend that outweighs its turns, and for the verdict "no_evidence". Also from `rank`.
    direction_level : str or None
        Of a category with two levels, the one that `direction` and `lasso_sign` refer to.
    serves : list of str
        Of several targets, those that it carries signal for or is kept for.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> column = fs.rank(X, y, method="lasso").columns[0]
    >>> column.kind, list(column.scores)
    ('numeric', ['lasso'])
    """

    name: str
    kind: Kind
    scores: dict[str, Score]
    missing_share: float = 0.0
    lasso_sign: int = 0
    cluster: int | None = None
    profile: TargetProfile | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    q_value: float | None = None
    covered_by: list[str] = field(default_factory=list)
    chosen_share: float | None = None
    telling_words: list[str] = field(default_factory=list)
    stand_ins: list[str] = field(default_factory=list)
    direction: int = 0
    direction_level: str | None = None
    serves: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cluster:
    """Two or more related columns, scored as a whole.

    Attributes
    ----------
    members : list of str
        The columns.
    representative : str
        The member that stands for the rest.
    scores : dict of Score
        Their joint scores, by the key of each method.
    name : str or None
        Of a feature group that the user gave.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> table = {"cm": X[:, 2], "inches": X[:, 2] / 2.54, "width": X[:, 1]}
    >>> sorted(fs.rank(table, y, method="mda").clusters[0].members)
    ['cm', 'inches']
    """

    members: list[str]
    representative: str
    scores: dict[str, Score] = field(default_factory=dict)
    name: str | None = None


@dataclass(frozen=True)
class LassoCurve:
    """The Lasso path and its cross-validation curve, from the largest penalty down.

    Attributes
    ----------
    alphas : list of float
        The penalties.
    cv_loss, cv_error : list of float
        The held-out loss at each penalty, and its standard error.
    alpha : float
        The chosen penalty.
    loss : str
        The name of the loss.
    coefficients : dict of list of float
        The standardised coefficient at each penalty, for the leading columns.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> curve = fs.rank(X, y, method="lasso").lasso_path
    >>> curve.alphas[-1] <= curve.alpha < curve.alphas[0]
    True
    """

    alphas: list[float]
    cv_loss: list[float]
    cv_error: list[float]
    alpha: float
    loss: str
    coefficients: dict[str, list[float]]


@dataclass(frozen=True)
class ModelScore:
    """How well a model with all columns does on unseen rows. Higher is better.

    Attributes
    ----------
    metric : str
        The name of the score.
    score, guess : float
        The model's score, and that of guessing without any column.
    model : str
        Which model it was.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fs.rank(X, y, method="mda").model
    >>> model.score > model.guess
    True
    """

    metric: str
    score: float
    guess: float
    model: str


@dataclass(frozen=True)
class CurvePoint:
    """The held-out score with this many columns.

    Attributes
    ----------
    n_columns : int
        The number of columns.
    score, low, high : float
        The score, and the ends of its interval.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> point = fs.select(X, y, proof=False).curve[0]
    >>> point.low <= point.score <= point.high
    True
    """

    n_columns: int
    score: float
    low: float
    high: float


@dataclass(frozen=True)
class PathPoint:
    """The best set of columns that was found of one size.

    Attributes
    ----------
    columns : list of str
        Any forced and suspect columns, and then the others, the most important first.
    score, low, high : float
        The held-out score without the suspect columns, and the ends of its interval.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> [len(point.columns) for point in fs.select(X, y, proof=False).path]
    [1, 2, 3, 4]
    """

    columns: list[str]
    score: float
    low: float
    high: float


@dataclass(frozen=True)
class Proof:
    """Held-out scores, with the whole selection repeated in each fold. Higher is better.

    Attributes
    ----------
    metric : str
        The name of the score.
    all, kept : float
        The score with all columns, and with the kept ones.
    low, high : float
        The bounds of `kept` minus `all`.
    guess : float
        The score of guessing without any column.
    conclusion : str
        "better", "as good", "worse", "inconclusive" or "no better than guessing".
    summary : str
        The conclusion as a sentence.
    method : str
        Where the held-out rows came from.
    n_rows : int
        How many rows were held out.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> proof = fs.select(X, y).proof
    >>> proof.kept > proof.guess
    True
    """

    metric: str
    all: float
    kept: float
    low: float
    high: float
    guess: float
    conclusion: str
    summary: str
    method: str
    n_rows: int
