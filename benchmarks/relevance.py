"""The shadow strategy alone: what each of its rules is worth, and its time and steadiness on real tables.

Name parts to run only those (`python relevance.py rules`). `--full` uses 50 seeds for each scenario.
"""

import sys
import time
from contextlib import ExitStack
from functools import cache
from itertools import combinations
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import DATA, print_check, run_parts
from selection import MADELON, false_share_and_f1, shared_scenarios
from selection_tables import OWN_SCENARIOS, inside_groups

import featsift as fs
from featsift.dataset import prepare
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.selection.relevance import shadow
from featsift.selection.relevance.evidence import Question

FDR = 0.1
SEEDS = range(2000, 2050 if "--full" in sys.argv else 2020)
# One table of noise gives a false share of 0 or 1, so these scenarios need more seeds.
NOISE = {"null", "noise_in_blocks"}
NOISE_SEEDS = range(2000, 2000 + 5 * len(SEEDS))
SHADOWS = "featsift.selection.relevance.shadows"
LINEAR = "featsift.models.linear"


def unchanged(values):
    return values


# For each rule: the scenarios that show it, and the replacements that switch it off.
RULES = {
    "focus": (["madelon"], {f"{SHADOWS}.forest_score.FOCUS": 0}),
    "head start for clear pairs": (["hidden_pairs"], {f"{SHADOWS}.pair_scores.CLEAR_PAIR": 1e9}),
    "inherited scores": (
        ["madelon"],
        {f"{SHADOWS}.rounds.with_inherited_scores": lambda terms, importance, owners: importance},
    ),
    "shared effects": (["correlated"], {f"{SHADOWS}.linear_scores.shared_effects": lambda *_: 0}),
    "adaptive penalties": (
        ["sparse_linear"],
        {f"{LINEAR}.scaled_lasso.adaptive_penalties": lambda penalty, coefs: penalty},
    ),
    "winsorising": (
        ["heavy_tails"],
        {f"{SHADOWS}.rounds.winsorised": unchanged, f"{LINEAR}.term_matrix.winsorised": unchanged},
    ),
    "promising partners first": (
        ["genotypes"],
        {f"{SHADOWS}.rounds.partner_promise": lambda z, *_: np.random.default_rng(0).random(z.shape[1])},
    ),
    "squares": (
        ["rare_class"],
        {f"{SHADOWS}.pair_scores.square_scores": lambda *_: 0},
    ),
    "within-group score": (["inside_groups"], {f"{SHADOWS}.rounds.varies_within": lambda *_: False}),
    "score weights": (["rare_class"], {f"{SHADOWS}.q_values.SCORE_WEIGHTS": np.ones(4)}),
    "margin": (["null"], {f"{SHADOWS}.q_values.MARGIN": 1}),
    "unseen shadows": (
        ["null"],
        {f"{SHADOWS}.q_values.unseen_shadows": lambda cutoffs, weights: np.zeros(len(cutoffs))},
    ),
    "chance of any discovery": (
        ["noise_in_blocks"],
        {f"{SHADOWS}.q_values.chance_of_any_discovery": lambda *_: (0, 0)},
    ),
}
UNBOUNDED_ROUNDS = {f"{SHADOWS}.q_values.round_false_shares": np.divide}
# File, target, columns to drop.
REAL_TABLES = [
    ("house_prices.csv", "SalePrice", ["Id"]),
    ("telco_churn.csv", "Churn", ["customerID"]),
    ("alon_colon.parquet", "target", []),
    ("madelon_train.parquet", "target", []),
]


def madelon(_):
    table = pl.read_parquet(DATA / "madelon_train.parquet")
    return table.drop("target").to_numpy(), table["target"].to_numpy(), MADELON


@cache
def scenarios():
    found = shared_scenarios() | OWN_SCENARIOS | {"inside_groups": inside_groups}
    if (DATA / "madelon_train.parquet").exists():
        found["madelon"] = madelon
    return found


def relevant(dataset, seed, replacements):
    n_columns = len(dataset.columns)
    question = Question(FDR, np.zeros(n_columns, bool), np.arange(n_columns), criterion=None)
    with single_threaded_blas(), ExitStack() as patches:
        for name, replacement in replacements.items():
            patches.enter_context(patch(name, replacement))
        evidence = shadow.find_relevant(dataset, question, seed, Runner())
    return set(np.flatnonzero(evidence.relevant).tolist())


@cache
def outcomes(scenario, without=None):
    """The false share and the F1 for each seed, perhaps with one rule switched off."""
    replacements = RULES[without][1] if without else {}
    found = []
    for seed in NOISE_SEEDS if scenario in NOISE else SEEDS:
        X, y, truth, *groups = scenarios()[scenario](seed)
        dataset = prepare(X, y, groups=groups[0] if groups else None)
        found.append(false_share_and_f1(relevant(dataset, seed, replacements), truth))
    return np.array(found)


def accuracy():
    for scenario in scenarios():
        shares, f1s = outcomes(scenario).T
        error = shares.std(ddof=1) / np.sqrt(len(shares))
        figure = f"{shares.mean():.3f} +- {error:.3f}, F1 {f1s.mean():.3f}"
        print_check(f"{scenario}: false share", figure, FDR, shares.mean() - 2 * error <= FDR)
    f1s = [outcomes(scenario)[:, 1].mean() for scenario in shared_scenarios().keys() - NOISE]
    if f1s:
        print_check("mean F1 over the shared scenarios", f"{np.mean(f1s):.3f}", 0.96, np.mean(f1s) >= 0.96)


def rules():
    print("With the rule, and without it")
    for rule, (shown_by, _) in RULES.items():
        for scenario in [name for name in shown_by if name in scenarios()]:
            share, f1 = outcomes(scenario).mean(axis=0)
            share_without, f1_without = outcomes(scenario, rule).mean(axis=0)
            figures = f"false share {share:.3f}, {share_without:.3f} | F1 {f1:.3f}, {f1_without:.3f}"
            print(f"{rule:30} | {scenario:18} | {figures}", flush=True)


def overlap(sets):
    """The mean Jaccard index of two of them."""
    return np.mean([len(one & other) / max(1, len(one | other)) for one, other in combinations(sets, 2)])


def real_tables():
    for file, target, dropped in REAL_TABLES:
        if not (DATA / file).exists():
            print(f"skipped: there is no {file}")
            continue
        dataset = prepare(fs.read_table(DATA / file).drop(dropped), target)
        relevant(dataset, 0, {})  # compiles the kernels
        start = time.process_time()
        sets = [relevant(dataset, seed, {}) for seed in SEEDS]
        seconds = (time.process_time() - start) / len(SEEDS)
        unbounded = [relevant(dataset, seed, UNBOUNDED_ROUNDS) for seed in SEEDS]
        print(
            f"{file:24} | {seconds:.2f} CPU s | two seeds overlap by {overlap(sets):.2f}, "
            f"and by {overlap(unbounded):.2f} if a round's false share is not bounded",
            flush=True,
        )


def main():
    run_parts(accuracy, rules, real_tables)


if __name__ == "__main__":
    main()
