"""Counts, ratings, skewed amounts and survival: simulations with a known truth, and speed against peers.

Parts: kinds, truth, paths, forests. Name some as arguments to run only those.
"""

import time

import numpy as np
from harness import (
    QUICK,
    THREADS,
    has_python_peer,
    has_r_peer,
    print_check,
    print_ratio,
    run_parts,
    run_r,
    timed,
)
from sklearn.datasets import make_classification

import featsift as fs
from featsift.dataset.metrics.survival import concordance
from featsift.importance.forest.settings import default_forest_settings
from featsift.models.trees.forest import fit_forest
from featsift.study import SharedOptions, Study

FDR = 0.1
# Columns 0 to 5 are true, and the next predicts only the exposure or the censoring.
TRUE = {f"x{column}" for column in range(6)}
NUISANCE = 6


def signal(X):
    """Of variance about 1: four straight effects, a step and a curve."""
    straight = X[:, :4] @ [0.55, -0.45, 0.35, -0.3]
    return straight + 0.7 * (X[:, 4] > 0) + 0.6 * np.abs(X[:, 5]) - 0.83


def counts(rng, X):
    return rng.poisson(np.exp(0.3 + 0.6 * signal(X)))


def counts_with_exposure(rng, X):
    exposure = np.exp(0.8 * X[:, NUISANCE] + 0.3 * rng.normal(size=len(X)))
    return fs.Counts(rng.poisson(0.5 * exposure * np.exp(0.7 * signal(X))), exposure)


def overdispersed_counts(rng, X):
    exposure = np.exp(0.8 * X[:, NUISANCE] + 0.3 * rng.normal(size=len(X)))
    frailty = rng.gamma(2, 1 / 2, len(X))
    return fs.Counts(rng.poisson(2 * exposure * frailty * np.exp(0.7 * signal(X))), exposure)


def ratings(rng, X):
    return 1 + np.digitize(signal(X) + rng.normal(size=len(X)), [-2, -1, 0, 1.2])


def skewed_amounts(rng, X):
    spends = rng.random(len(X)) < 1 / (1 + np.exp(-1.5 - signal(X)))
    return spends * np.exp(4 + 0.8 * signal(X) + 1.3 * rng.normal(size=len(X)))


def _censored(rng, X, censoring_times):
    event_times = rng.exponential(np.exp(-signal(X))) ** (1 / 1.5)
    return fs.Survival(np.minimum(event_times, censoring_times), event_times <= censoring_times)


def survival(rng, X):
    return _censored(rng, X, rng.uniform(0, 3, len(X)))


def censoring_by_a_column(rng, X):
    return _censored(rng, X, rng.exponential(np.exp(X[:, NUISANCE])))


def censoring_and_an_interaction(rng, X):
    log_hazards = signal(X) + X[:, 0] * X[:, 1]
    event_times = rng.exponential(np.exp(-log_hazards))
    censoring_times = rng.exponential(np.exp(1.5 * X[:, NUISANCE]))
    return fs.Survival(np.minimum(event_times, censoring_times), event_times <= censoring_times)


SCENARIOS = [
    counts,
    counts_with_exposure,
    overdispersed_counts,
    ratings,
    skewed_amounts,
    survival,
    censoring_by_a_column,
    censoring_and_an_interaction,
]


def truth(scenarios=SCENARIOS, seeds=range(5 if QUICK else 20)):
    """On 2,000 rows of 30 independent normal columns."""
    for scenario in scenarios:
        false_shares, f1_scores, n_nuisance = [], [], 0
        for seed in seeds:
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(2_000, 30))
            found = set(fs.select(X, scenario(rng, X), fdr=FDR, proof=False, n_jobs=THREADS).relevant)
            false_shares.append(len(found - TRUE) / max(len(found), 1))
            f1_scores.append(2 * len(found & TRUE) / (len(found) + len(TRUE)))
            n_nuisance += f"x{NUISANCE}" in found
        false_share, f1 = np.mean(false_shares), np.mean(f1_scores)
        figure = f"false share {false_share:.3f}, F1 {f1:.3f}, x{NUISANCE} in {n_nuisance} of {len(seeds)}"
        met = false_share <= FDR and f1 >= 0.9
        print_check(scenario.__name__.replace("_", " "), figure, f"{FDR} and 0.9", met)


def _class_codes(rng, n_rows):
    n_classes = int(rng.integers(4, 13))
    X, y = make_classification(
        n_rows,
        12,
        n_informative=6,
        n_classes=n_classes,
        n_clusters_per_class=1,
        weights=rng.dirichlet(np.full(n_classes, 2.0)).tolist(),
        random_state=int(rng.integers(2**31)),
    )
    return X, y + rng.integers(2)


def _codes_by_frequency(rng, n_rows):
    X, y = _class_codes(rng, n_rows)
    return X, np.argsort(np.argsort(-np.bincount(y)))[y]


def _small_counts(rng, n_rows):
    X = rng.normal(size=(n_rows, 12))
    frailty = rng.gamma(3, 1 / 3, n_rows) ** rng.integers(2)
    return X, rng.poisson(rng.uniform(0.7, 3) * frailty * np.exp(rng.uniform(0, 0.5) * signal(X))).clip(0, 19)


def _any_ratings(rng, n_rows):
    X = rng.normal(size=(n_rows, 12))
    liking = rng.uniform(0.5, 2) * signal(X) + rng.normal(size=n_rows)
    shares = rng.dirichlet(np.full(rng.choice([5, 7, 10]), 1.5))
    return X, 1 + np.digitize(liking, np.quantile(liking, shares.cumsum()[:-1]))


def kinds():
    """How often a target of a few whole numbers is taken for the right kind, on 300 to 3,000 rows."""
    makers = {
        "class codes of unequal frequency": (_class_codes, "classification"),
        "class codes in order of frequency": (_codes_by_frequency, "classification"),
        "counts up to 19": (_small_counts, "regression"),
        "ratings of any histogram": (_any_ratings, "regression"),
    }
    for name, (make, task) in makers.items():
        is_right = []
        for seed in range(200):
            rng = np.random.default_rng(seed)
            X, y = make(rng, int(300 * 10 ** rng.random()))
            study = Study.load(X, y, SharedOptions(n_jobs=1), for_trees=False, keep_odd_rows=True)
            is_right.append(study.dataset.target.task == task)
        print_check(name, f"{np.mean(is_right):.1%} right", "95%", np.mean(is_right) >= 0.95)


def paths(families=("poisson", "cox")):
    """100 penalties and five folds, each solver at its default tolerance."""
    if not has_r_peer("glmnet"):
        return
    for n_rows, n_columns in [(2_000, 50)] if QUICK else [(10_000, 100), (2_000, 50), (300, 2_000)]:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        folds = np.arange(n_rows) % 5
        splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(5)]
        targets = {"poisson": counts_with_exposure(rng, X), "cox": censoring_by_a_column(rng, X)}
        for family in families:
            y = targets[family]
            seconds, path = timed(
                lambda X=X, y=y, splits=splits: fs.lasso_path(X, y, 100, splits, n_jobs=THREADS)
            )
            if family == "poisson":
                arrays, target = {"a": y.values, "b": y.exposure}, "a, offset = log(b)"
            else:
                arrays, target = {"a": y.time, "b": y.event}, "survival::Surv(a, b)"
            script = f"""
                suppressMessages({{library(glmnet); library(survival)}})
                work <- function() suppressWarnings(cv.glmnet(
                    X, {target}, family = '{family}', lambda = alphas, foldid = folds))
                spent <- seconds(fit <- work())
                if (spent < 2) spent <- min(spent, seconds(work()))
                result <- c(spent, fit$index[1], as.matrix(fit$glmnet.fit$beta)[, fit$index[1]])
            """
            theirs, best, *coefs = run_r(script, X=X, alphas=path.alphas, folds=folds + 1, **arrays)
            accuracy = f"coefficients within {np.abs(path.coefs[int(best) - 1] - coefs).max():.0e}"
            print_ratio(f"{family} path, {n_rows} x {n_columns}", seconds, "glmnet", theirs, 3, accuracy)


def forests():
    """Permutation importances from 100 trees, and the concordance of such a forest on 5,000 new rows."""
    n_rows = 1_000
    n_trees = 100
    rng = np.random.default_rng(0)
    table = rng.normal(size=(n_rows + 5_000, 20))
    outcome = censoring_by_a_column(rng, table)
    X, new_rows = table[:n_rows], table[n_rows:]
    y = fs.Survival(outcome.time[:n_rows], outcome.event[:n_rows])

    def on_new_rows(risks):
        return concordance(outcome.time[n_rows:], outcome.event[n_rows:], risks, None)

    seconds, _ = timed(lambda: fs.mda_importance(X, y, n_estimators=n_trees, n_jobs=THREADS))
    study = Study.load(X, y, SharedOptions(n_jobs=THREADS))
    forest = fit_forest(study.dataset, default_forest_settings(study.dataset, n_trees), 0, study.runner)
    ours = on_new_rows(forest.predict(new_rows, study.runner))

    def report(peer, theirs, risks, target):
        accuracy = f"concordance {ours:.3f} against {on_new_rows(risks):.3f}"
        print_ratio(f"Survival importances, {n_rows} x 20", seconds, peer, theirs, target, accuracy)

    if has_r_peer("ranger"):
        script = f"""
            suppressMessages({{library(ranger); library(survival)}})
            colnames(X) <- colnames(new_rows) <- paste0('x', 1:ncol(X))
            spent <- seconds(fit <- ranger(x = X, y = Surv(times, events), num.trees = {n_trees},
                                           importance = 'permutation', num.threads = threads))
            result <- c(spent, rowSums(predict(fit, new_rows, num.threads = threads)$chf))
        """
        found = run_r(script, X=X, times=y.time, events=y.event, new_rows=new_rows)
        report("ranger", found[0], found[1:], 10)
    if has_python_peer("sksurv"):
        from sklearn.inspection import permutation_importance
        from sksurv.ensemble import RandomSurvivalForest
        from sksurv.util import Surv

        records = Surv.from_arrays(y.event, y.time)
        start = time.perf_counter()
        model = RandomSurvivalForest(n_trees, n_jobs=THREADS, random_state=0, low_memory=True).fit(X, records)
        permutation_importance(model, X, records, n_repeats=1, random_state=0)
        report("scikit-survival", time.perf_counter() - start, model.predict(new_rows), 50)


def main():
    run_parts(kinds, truth, paths, forests)


if __name__ == "__main__":
    main()
