"""The importance methods that `rank` can show. A new one is one file, and one entry in `METHODS`.

Nothing numerical is imported here, so that the report and the command line's help stay quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from featsift.errors import InputError, quoted

if TYPE_CHECKING:
    from featsift.importance.method_scores import MethodScores
    from featsift.study import Study


@dataclass(frozen=True, kw_only=True)
class Method:
    key: str  # in a column's `scores`
    option: str  # what `method=` calls it; one option may bring several methods
    title: str
    heading: str  # over a narrow column
    meaning: str
    unit: str
    function: str  # "module:name" of a function from a Study to its MethodScores
    is_default: bool = True
    is_addition: bool = False  # it cannot order the columns, so by itself it brings the default methods

    def score(self, study: "Study") -> "MethodScores":
        return study.once(resolve_name(self.function))


METHODS = [
    Method(
        key="gini",
        option="gini",
        title="Plain Gini",
        heading="Gini",
        meaning="plain Gini importance, which favours columns with many values",
        unit="share of the trees' fall in impurity; sums to 1",
        function="featsift.importance.gini.method:plain_gini",
    ),
    Method(
        key="gini_corrected",
        option="gini",
        title="Corrected Gini",
        heading="Corrected",
        meaning="Gini importance without that bias",
        unit="share of the target's impurity removed on unseen rows",
        function="featsift.importance.gini.method:corrected_gini",
    ),
    Method(
        key="mda",
        option="mda",
        title="Mean Decrease Accuracy",
        heading="MDA",
        meaning="Mean Decrease Accuracy: what shuffling the column costs",
        unit="rise in a tree's squared error when shuffled, over the error of guessing",
        function="featsift.importance.mda.method:mda",
    ),
    Method(
        key="mda_conditional",
        option="mda",
        title="Adds to the others",
        heading="Adds",
        meaning="what the column adds to all the others",
        unit="rise in a tree's squared error, shuffling only what the other columns do not tell",
        function="featsift.importance.mda.method:conditional_mda_of_leaders",
    ),
    Method(
        key="lasso",
        option="lasso",
        title="Lasso",
        heading="Lasso",
        meaning="the size of its linear effect; + or - is the direction",
        unit="target units per standard deviation",
        function="featsift.importance.lasso.method:lasso",
    ),
    Method(
        key="shap",
        option="shap",
        title="Mean absolute SHAP",
        heading="SHAP",
        meaning="its mean absolute SHAP value in a forest, which favours columns with many values",
        unit="mean size of its part in a row's prediction, in target units or probability",
        function="featsift.importance.shap.method:mean_absolute_shap",
        is_default=False,
        is_addition=True,
    ),
]


def find_method(key: str) -> Method | None:
    """None for a key of a result that a later release wrote."""
    return next((method for method in METHODS if method.key == key), None)


def unit_of(key: str) -> str:
    return next(method.unit for method in METHODS if method.key == key)


def method_options() -> list[str]:
    return list(dict.fromkeys(method.option for method in METHODS))


def chosen_options(option: str | Sequence[str] | None) -> list[str]:
    """From the user's `method=`."""
    if not option:
        return list(dict.fromkeys(method.option for method in METHODS if method.is_default))
    options = [option] if isinstance(option, str) else list(option)
    unknown = [name for name in options if name not in method_options()]
    if unknown:
        raise InputError(f"There is no method {quoted(unknown)}; give {quoted(method_options(), 'or')}.")
    if all(method.is_addition for method in METHODS if method.option in options):
        return chosen_options(None) + options
    return options
