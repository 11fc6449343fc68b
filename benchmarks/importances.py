"""Do the importances mislead? Known traps, beside scikit-learn's forest and ranger's corrected impurity."""

import numpy as np
from harness import DATA, QUICK, THREADS, has_r_peer, print_check, run_parts, run_r, timed
from simulations import (
    li_2019,
    random_walks,
    strobl_2007,
    strobl_2008,
    subjects,
    two_effects,
    with_near_copies,
)
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import roc_auc_score

import featsift as fs

RANGER = """
library(ranger)
result <- sapply(seq_len(dim(X)[1]), function(table) {
  frame <- data.frame(X[table, , ])
  ranger(x = frame, y = %s(y[table, ]), num.trees = 200, importance = "%s",
         num.threads = threads)$variable.importance
})
"""


def count(tables):
    return range(tables // 10 if QUICK else tables)


def peers(tables):
    """Each peer's importances, as tables by columns."""
    X, y = (np.array([table[part] for table in tables]) for part in (0, 1))
    classes = y.dtype.kind == "i"
    forest = (RandomForestClassifier if classes else RandomForestRegressor)(
        50, max_features="sqrt", random_state=0
    )
    yield (
        "scikit-learn Gini",
        np.array([forest.fit(*table).feature_importances_ for table in zip(X, y, strict=True)]),
    )
    if has_r_peer("ranger"):
        script = RANGER % ("factor" if classes else "", "impurity_corrected")
        yield "ranger corrected", run_r(script, X=X, y=y).reshape(len(X), -1)


def bias(values):
    return np.abs(values.mean(0) / values.std(0, ddof=1) * np.sqrt(len(values))).max()


def many_values():
    forms = {
        "": {},
        "regression": {"regression": True},
        "gaps": {"gaps": True},
        "50 levels": {"levels": (2, 4, 10, 50)},
    }
    for name, form in forms.items():
        worst = bias(np.array([fs.gini_importance(*strobl_2007(seed, **form)).values for seed in count(500)]))
        print_check(
            f"Strobl 2007 {name}: worst mean, in standard errors", f"{worst:.1f}", "under 3", worst < 3
        )
    coded = [
        (np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns.values()]), y)
        for columns, y in map(strobl_2007, count(100))
    ]
    for peer, values in peers(coded):
        print(f"  {peer}, {len(coded)} tables: {bias(values):.1f}")

    tables = [li_2019(seed) for seed in count(100)]

    def areas(scores):
        pairs = list(zip(tables, scores, strict=True))
        return [np.mean([roc_auc_score(table[2][:k], row[:k]) for table, row in pairs]) for k in (50, 10)]

    orders = [fs.rank(X, y).names for X, y, _ in tables]
    for name, scores, target in [
        ("corrected Gini", [fs.gini_importance(X, y).values for X, y, _ in tables], 0.74),
        ("the order of rank", [[-order.index(f"x{at}") for at in range(50)] for order in orders], 0.80),
    ]:
        whole, first_ten = areas(scores)
        print_check(
            f"Li 2019, AUC of {name}: all, first ten",
            f"{whole:.3f}, {first_ten:.3f}",
            f"{target}, 0.70",
            whole >= target and first_ten >= 0.7,
        )
    for peer, values in peers(tables):
        print("  {}: {:.3f}, {:.3f}".format(peer, *areas(values)))


def correlated_columns():
    real = [
        ("house_prices.csv", "SalePrice"),
        ("winequality-red.csv", "quality"),
        ("titanic_train.csv", "Survived"),
    ]
    for file, target in real if DATA.is_dir() else []:
        table, ratios, in_order = fs.read_table(DATA / file), [], True
        for seed in range(3):
            alone = fs.rank(table, target, random_state=seed)
            first, third = alone.names[0], alone.names[2]
            crowded = fs.rank(with_near_copies(table, first, seed), target, random_state=seed)
            ratios.append(crowded.clusters[0].scores["mda"].value / alone.columns[0].scores["mda"].value)
            in_order &= crowded.names[0].startswith(first)
            in_order &= (
                fs.rank(with_near_copies(table, third, seed), target, random_state=seed).names[0] == first
            )
        figure = f"{min(ratios):.2f} to {max(ratios):.2f} of its MDA, {'still' if in_order else 'NOT'} first"
        print_check(
            f"Five near-copies, {file}", figure, "0.8 to 1.2", in_order and np.allclose(ratios, 1, atol=0.2)
        )

    tables = [strobl_2008(seed) for seed in count(20)]
    values = np.mean([fs.mda_importance(X, y, conditional=True).values for X, y in tables], 0)
    fourth, third = values[[3, 2]] / values[6]
    print_check(
        "Strobl 2008: fourth and third column over seventh",
        f"{fourth:.2f}, {third:.2f}",
        "under 0.1, over 0.25",
        fourth < 0.1 and third > 0.25,
    )
    forest = RandomForestRegressor(50, max_features=1 / 3, n_jobs=THREADS, random_state=0)
    shuffled = [
        permutation_importance(forest.fit(X[:700], y[:700]), X[700:], y[700:], n_repeats=1).importances_mean
        for X, y in tables
    ]
    for peer, found in [("scikit-learn permutation", np.array(shuffled)), *peers(tables)]:
        print("  {}: {:.2f}, {:.2f}".format(peer, *found.mean(0)[[3, 2]] / found.mean(0)[6]))


def related_rows():
    for simulate, option in (subjects, "groups"), (random_walks, "time"):
        tables = [simulate(seed) for seed in count(50)]
        told, untold = (
            np.mean(
                [fs.mda_importance(X, y, **({option: ids} if tell else {})).low > 0 for X, y, ids in tables]
            )
            for tell in (True, False)
        )
        print_check(
            f"Unrelated {simulate.__name__}: MDA intervals above zero",
            f"{told:.1%} ({untold:.0%} without {option}=)",
            "under 4%",
            told < 0.04,
        )
        if has_r_peer("ranger"):
            X, y, _ = map(np.array, zip(*tables, strict=True))
            positive = np.mean(run_r(RANGER % ("", "permutation"), X=X, y=y) > 0)
            print(f"  ranger, permutation importances above zero: {positive:.0%}")


def intervals():
    for importance in fs.gini_importance, fs.mda_importance, fs.lasso_importance:
        results = [importance(*two_effects(seed)) for seed in count(200)]
        covered = np.mean([(found.low[2:] <= 0) & (found.high[2:] >= 0) for found in results])
        power = np.mean([found.low[1] > 0 for found in results])
        print_check(
            f"{importance.__name__}: noise covers zero, b excludes it",
            f"{covered:.1%}, {power:.1%}",
            "92%, 90%",
            covered >= 0.92 and power >= 0.9,
        )
    for importance in fs.gini_importance, fs.mda_importance:
        runs = [
            [importance(*two_effects(seed), n_estimators=trees) for trees in (500, 2000)]
            for seed in count(20)
        ]
        kept = np.mean([(many.high - many.low) / (few.high - few.low) for few, many in runs])
        print_check(
            f"{importance.__name__}: width kept from 500 to 2,000 trees", f"{kept:.2f}", 0.75, kept >= 0.75
        )


def cost_of_correcting():
    for n_rows, n_columns in (2600, 500), (50_000, 100), (20_000, 6), (100, 10_000):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((n_rows, n_columns))
        y = X[:, 0] + X[:, 1] * X[:, 2] + rng.standard_normal(n_rows) > 0
        plain, same, default = (
            timed(lambda X=X, y=y, options=options: fs.gini_importance(X, y, **options))[0]
            for options in ({"corrected": False}, {"min_samples_leaf": 1}, {})
        )
        figure = f"{default / plain:.2f}x ({same / plain:.2f}x with equal leaves)"
        print_check(
            f"Time of corrected over plain Gini, {n_rows:,} x {n_columns:,}",
            figure,
            "1.3x",
            max(default, same) / plain <= 1.3,
        )


def main():
    run_parts(many_values, correlated_columns, related_rows, intervals, cost_of_correcting)


if __name__ == "__main__":
    main()
