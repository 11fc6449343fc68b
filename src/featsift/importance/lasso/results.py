"""What `lasso_importance` and `lasso_path` return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featsift.results import Importance
from featsift.results.display import Displayable
from featsift.results.records import LassoCurve, Notice


@dataclass(kw_only=True, repr=False, eq=False)
class LassoImportance(Importance):
    """An `Importance` that also holds the fitted model.

    With three classes or more, `coef`, `term_coef` and `intercept` have a leading axis of `classes`. With
    several targets, `classes` names the rows of all their models, and `by_target` has each one's penalty.

    Attributes
    ----------
    coef : ndarray
        For each column, in its own units. A column with several terms has its unsigned size.
    intercept : float or ndarray
        The score of a row whose terms are all zero.
    term_names : list of str
        The model in full: numbers, levels and parts of dates.
    term_coef : ndarray
        The coefficient of each of `term_names`.
    sign : ndarray
        The direction of each of `values`; 0 where no single direction applies.
    z : ndarray
        The evidence for each of `values`, about standard normal for noise.
    alpha : float
        The penalty, given or chosen.
    gap : float
        The objective is at most this far above its minimum.
    loss : {"squared", "logistic", "multinomial", "poisson", "cox"}
        The loss that was fitted.
    classes : list of str
        The target's classes, if it has any.
    skill : float or None
        1 - held-out loss / the loss of guessing, or for survival Cox and Snell's R2.
        None where `alpha` was given.
    curve : LassoCurve or None
        The held-out loss and the leading coefficients at each penalty. None where `alpha` was given.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> result = fs.lasso_importance(X, y, alpha=0.001)
    >>> result.coef.round(1).tolist(), result.sign.tolist()
    ([2.0, -1.0, 0.0], [1, -1, 0])
    """

    coef: np.ndarray
    intercept: float | np.ndarray
    term_names: list[str]
    term_coef: np.ndarray
    sign: np.ndarray
    z: np.ndarray
    alpha: float
    gap: float
    loss: str
    classes: list[str]
    skill: float | None
    curve: LassoCurve | None

    def _table(self) -> dict[str, Any]:
        return super()._table() | {"sign": self.sign}


@dataclass(kw_only=True, repr=False, eq=False)
class LassoPath(Displayable):
    """The model at each penalty.

    Each array's first axis runs over `alphas`; with three classes or more, `classes` comes next. With
    several targets, `classes` names the rows of all their models, and `effects` and `cv_loss` are means.

    Attributes
    ----------
    alphas : ndarray
        The penalties.
    names : list of str
        The columns.
    coefs : ndarray
        For each column, in its own units. A column with several terms has its unsigned size.
    intercepts : ndarray
        The score of a row whose terms are all zero.
    term_names : list of str
        The model in full: numbers, levels and parts of dates.
    term_coefs : ndarray
        The coefficient of each of `term_names`.
    gaps : ndarray
        The objective is at most this far above its minimum.
    loss : {"squared", "logistic", "multinomial", "poisson", "cox"}
        The loss that was fitted.
    classes : list of str
        The target's classes, if it has any.
    target_description : str
        How the target was understood, in plain words.
    cv_loss, cv_error : ndarray or None
        With `cv`, the held-out mean squared error, log loss or deviance, and its standard error.
    alpha : float or None
        With `cv`, the penalty with the least held-out loss.
    warnings : list of Notice
        What the caller should know about the table or the fit.
    by_target : dict of LassoPath
        Of several targets, the path of each, by name.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> path = fs.lasso_path(X, y, alphas=10)
    >>> path.coefs.shape
    (10, 3)
    """

    alphas: np.ndarray
    names: list[str]
    coefs: np.ndarray
    intercepts: np.ndarray
    term_names: list[str]
    term_coefs: np.ndarray
    gaps: np.ndarray
    loss: str
    classes: list[str]
    target_description: str = ""
    cv_loss: np.ndarray | None = None
    cv_error: np.ndarray | None = None
    alpha: float | None = None
    warnings: list[Notice] = field(default_factory=list)
    frame_library: str = "polars"
    by_target: dict[str, "LassoPath"] = field(default_factory=dict)

    @property
    def effects(self) -> np.ndarray:
        """Alphas x columns: `coefs`, or with three classes or more their length over the classes."""
        return self.coefs if self.coefs.ndim == 2 else np.hypot.reduce(self.coefs, axis=1)

    def _table(self) -> dict[str, Any]:
        """One row for each penalty and column, since a column may itself be named "alpha"."""
        table = {
            "alpha": np.repeat(self.alphas, len(self.names)),
            "name": self.names * len(self.alphas),
            "coef": self.effects.ravel(),
        }
        if self.cv_loss is not None:
            table["cv_loss"] = np.repeat(self.cv_loss, len(self.names))
        return table
