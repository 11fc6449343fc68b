"""How a column's effect holds up from one period to the next."""

from dataclasses import dataclass
from typing import Literal

Course = Literal["stable", "fades", "reverses"]


@dataclass(frozen=True)
class PeriodScore:
    """A column's effect among the rows of one period.

    Attributes
    ----------
    start, end : float
        The shares of the rows, in order of time, that come before the period and up to its end.
    n_rows : int
        The rows that were scored in it.
    value, low, high : float
        The effect, with its 95% interval, as a multiple of the effect that the model assumes: 1 where the
        model is right, 0 where the column does nothing, and below 0 where it works the other way.
    gain : float
        The share of the squared error that the column removes there. Below 0, it does harm.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> x, error = np.random.default_rng(0).normal(size=(2, 400))
    >>> selection = fs.select({"x": x}, x + error, time=np.arange(400), proof=False)
    >>> last = selection.effects_over_time[0].periods[-1]
    >>> last.end, last.low > 0
    (1.0, True)
    """

    start: float
    end: float
    n_rows: int
    value: float
    low: float
    high: float
    gain: float


@dataclass(frozen=True)
class EffectOverTime:
    """One column's effect in each period, and whether it lasts.

    Attributes
    ----------
    column : str
        The column.
    periods : list of PeriodScore
        From the earliest to the latest.
    course : {"stable", "fades", "reverses"}
        "stable" unless the latest periods clearly have under half of the earlier effect.
    since : float or None
        The `start` of the period from which it has faded or reversed.
    later_effect : float or None
        The effect from then on, on the scale of the periods' `value`.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> x, error = np.random.default_rng(0).normal(size=(2, 800))
    >>> time = np.arange(800)
    >>> selection = fs.select({"x": x}, np.where(time < 600, x, -x) + error, time=time, proof=False)
    >>> effect = selection.effects_over_time[0]
    >>> effect.course, effect.since
    ('reverses', 0.75)
    """

    column: str
    periods: list[PeriodScore]
    course: Course = "stable"
    since: float | None = None
    later_effect: float | None = None
