"""One whole selection on some rows. It is run on all rows for the answer, and in each fold for the proof."""

from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.rows import dense_ranks
from featsift.results import CurvePoint, Notice
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.selection.judges import Judge
from featsift.selection.judges.scoring import metric_name
from featsift.selection.relevance.evidence import Evidence, Question, Strategy
from featsift.selection.search.backward import Compact, compact, first_units


@dataclass(frozen=True, eq=False)
class Plan:
    """What is settled before the rows are divided. Each array has an entry for each column."""

    strategy: Strategy
    fdr: float
    judge: Judge
    most_columns: float
    feature_group_of_column: np.ndarray
    forced: np.ndarray
    suspect: np.ndarray  # possible leaks, with the rest of their feature groups
    twin_of: np.ndarray  # a column that is not its own twin shares the other's evidence, and is never kept

    @property
    def judged(self) -> np.ndarray:
        return ~self.suspect & (self.twin_of == np.arange(len(self.twin_of)))

    @property
    def kept_anyway(self) -> np.ndarray:
        """The forced columns, and as many suspects as the cap allows."""
        return first_units(
            np.flatnonzero(self.suspect), self.feature_group_of_column, self.forced, self.most_columns
        )


@dataclass(frozen=True, eq=False)
class Choice:
    relevant: np.ndarray
    kept: np.ndarray
    q_values: np.ndarray
    notices: list[Notice]
    curve: list[CurvePoint]
    curve_metric: str
    is_capped: bool


def weigh_evidence(
    dataset: Dataset, plan: Plan, columns: np.ndarray, forced: np.ndarray, seed: int, runner: Runner
) -> tuple[Dataset, Question, Evidence]:
    """Ask the strategy about the marked columns alone."""
    part = dataset.keep_columns(np.flatnonzero(columns))
    question = Question(
        plan.fdr, forced[columns], dense_ranks(plan.feature_group_of_column[columns]), plan.judge
    )
    with single_threaded_blas():
        evidence = plan.strategy(part, question, seed, runner)
    units = question.feature_group_of_column
    relevant = (np.bincount(units, evidence.relevant & ~question.forced) > 0)[units]
    return part, question, replace(evidence, relevant=relevant)


def choose(dataset: Dataset, plan: Plan, seed: int, runner: Runner, whole_curve: bool = False) -> Choice:
    judged, kept = plan.judged, plan.kept_anyway
    relevant, q_values = np.zeros(len(judged), bool), np.ones(len(judged))
    if not (judged & ~plan.forced).any() or np.ptp(dataset.target.values / 2) == 0:
        return Choice(relevant, kept, q_values, [], [], "", False)
    part, question, evidence = weigh_evidence(dataset, plan, judged, plan.forced, seed, runner)
    most, metric, notices = plan.most_columns - (kept & ~judged).sum(), plan.judge.scoring, evidence.notices
    if evidence.is_final:
        order = np.argsort(-evidence.strength, kind="stable")
        chosen = first_units(
            order[evidence.relevant[order]], question.feature_group_of_column, question.forced, most
        )
        found = Compact(chosen, evidence.curve, bool((evidence.relevant & ~chosen).any()))
    else:
        with single_threaded_blas():
            bench = plan.judge.bench(part, seed, runner)
            found, metric = compact(bench, question, evidence, most, whole_curve), bench.yardstick.scoring
        if bench.dataset.n_rows < 0.9 * part.n_rows and part.n_rows > 1_000:
            message = (
                f"Sets of columns were compared on {bench.dataset.n_rows:,} of the {part.n_rows:,} rows."
            )
            notices = [*notices, Notice("rows_sampled", message)]
    relevant[judged], q_values[judged], kept[judged] = evidence.relevant, evidence.q_values, found.kept
    return Choice(
        relevant[plan.twin_of],
        kept,
        q_values[plan.twin_of],
        notices,
        found.curve,
        metric_name(metric),
        found.is_capped,
    )
