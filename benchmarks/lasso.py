"""Cross-validated Lasso paths against glmnet, scikit-learn and, where installed, celer, skglm and adelie.

Every solver gets the same standardised table, 100 penalties and five folds, and runs at its default
tolerance. Beside each ratio is the largest share by which our objective exceeds the peer's along the path.
A peer that is clearly slower than another is stopped. Name shapes or losses as arguments to run only those.
"""

import multiprocessing
import sys
import time
import tracemalloc
import warnings

import numpy as np
import polars as pl
from harness import DATA, QUICK, THREADS, has_python_peer, has_r_peer, print_check, print_ratio, run_r, timed
from joblib import parallel_config
from scipy import sparse

import featsift as fs

SHAPES = ["100000x200", "2000x2000", "300x20000", "riboflavin"]
PATIENCE = 15


def make_table(shape, loss):
    """Neighbouring columns correlate at 0.5, and twenty carry signal."""
    rng = np.random.default_rng(0)
    if shape == "riboflavin":
        table = pl.read_parquet(DATA / "riboflavin.parquet")
        X, y = table.drop("target").to_numpy(order="c").astype(float), table["target"].to_numpy()
        y = y if loss == "squared" else y > np.median(y)
    else:
        n_rows, n_columns = map(int, shape.split("x"))
        X = rng.standard_normal((n_rows, n_columns))
        for column in range(1, n_columns):
            X[:, column] = 0.5 * X[:, column - 1] + np.sqrt(0.75) * X[:, column]
        signal = X[:, rng.choice(n_columns, 20, replace=False)] @ rng.standard_normal(20)
        signal /= signal.std()
        noise = rng.standard_normal(n_rows) if loss == "squared" else rng.logistic(size=n_rows)
        y = signal + 0.5 * noise if loss == "squared" else 2 * signal + noise > 0
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y.astype(float)
    top = np.abs((y - y.mean()) @ X).max() / len(y)
    return X, y, top * np.geomspace(1, 1e-3 if len(X) >= X.shape[1] else 1e-2, 100)


def splits_of(n_rows):
    folds = np.arange(n_rows) % 5
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(5)]


def objectives(X, y, loss, alphas, intercepts, coefs):
    scores = coefs @ X.T + intercepts[:, None]
    losses = 0.5 * (scores - y) ** 2 if loss == "squared" else np.logaddexp(0, scores) - y * scores
    return losses.mean(axis=1) + alphas[: len(coefs)] * np.abs(coefs).sum(axis=1)


def by_glmnet(X, y, loss, alphas):
    script = f"""
        suppressMessages(library(glmnet))
        folds <- (seq_along(y) - 1) %% 5 + 1
        family <- '{"gaussian" if loss == "squared" else "binomial"}'
        work <- function() cv.glmnet(X, y, family = family, lambda = alphas, foldid = folds)
        spent <- seconds(fit <- work())
        if (spent < 2) spent <- min(spent, seconds(work()))
        result <- c(spent, as.matrix(coef(fit$glmnet.fit)))
    """
    found = run_r(script, X=X, y=y, alphas=alphas)
    path = found[1:].reshape(-1, X.shape[1] + 1)
    return found[0], path[:, 0], path[:, 1:]


def by_scikit_learn(X, y, loss, alphas):
    from sklearn.linear_model import LassoCV, LogisticRegressionCV, lasso_path

    if loss == "squared":
        seconds, _ = timed(lambda: LassoCV(alphas=alphas, cv=splits_of(len(y)), n_jobs=THREADS).fit(X, y))
        return seconds, np.full(len(alphas), y.mean()), lasso_path(X, y - y.mean(), alphas=alphas)[1].T
    options = {"l1_ratios": [1], "solver": "liblinear", "scoring": "neg_log_loss", "n_jobs": THREADS}
    model = LogisticRegressionCV(Cs=1 / (0.8 * len(y) * alphas), cv=splits_of(len(y)), **options)
    return timed(lambda: model.fit(X, y))[0], None, None


def by_celer(X, y, loss, alphas):
    from celer import celer_path

    def path_on(rows):
        return celer_path(
            np.asfortranarray(X[rows]), y[rows] - y[rows].mean(), "lasso", alphas=alphas, tol=1e-4
        )

    seconds, paths = timed(lambda: [path_on(rows) for rows in training_sets(len(y))])
    return seconds, np.full(len(alphas), y.mean()), paths[0][1].T


def by_skglm(X, y, loss, alphas):
    from skglm import Lasso

    Lasso().path(X[:20, :5], y[:20], alphas[:2])
    seconds, paths = timed(lambda: [Lasso().path(X[rows], y[rows], alphas) for rows in training_sets(len(y))])
    return seconds, paths[0][1][-1], paths[0][1][:-1].T


def by_adelie(X, y, loss, alphas):
    import adelie

    family = adelie.glm.gaussian if loss == "squared" else adelie.glm.binomial
    options = {"lmda_path": alphas, "early_exit": False, "progress_bar": False}

    def path_on(rows):
        return adelie.grpnet(np.asfortranarray(X[rows]), family(y[rows]), **options)

    seconds, paths = timed(lambda: [path_on(rows) for rows in training_sets(len(y))])
    return seconds, paths[0].intercepts, paths[0].betas.toarray()


def training_sets(n_rows):
    return [np.arange(n_rows), *(train for train, _ in splits_of(n_rows))]


def run_peer(peer, shape, loss, pipe):
    warnings.simplefilter("ignore")
    X, y, alphas = make_table(shape, loss)
    pipe.send("started")
    # Worker processes would outlive a peer that is stopped.
    with parallel_config("threading"):
        pipe.send(peer(X, y, loss, alphas))


def within(seconds, peer, shape, loss):
    """The peer's (time, intercepts, coefficients), or None if it is still running after that long."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=run_peer, args=(peer, shape, loss, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(seconds) else None
    finally:
        process.kill()
        process.join()


def compare(shape, loss, peers, has_glmnet):
    """Prints a row for the faster of glmnet and scikit-learn, and one for any peer that is faster still."""
    X, y, alphas = make_table(shape, loss)
    task = "regression" if loss == "squared" else "classification"
    seconds, path = timed(lambda: fs.lasso_path(X, y, alphas, splits_of(len(y)), task=task, n_jobs=THREADS))
    ours = objectives(X, y, loss, alphas, path.intercepts, path.coefs)

    def report(name, found, target):
        accuracy = "objective not compared"
        if found[2] is not None:
            theirs = objectives(X, y, loss, alphas, *found[1:])
            accuracy = f"objective {np.max(ours[: len(theirs)] / theirs - 1):+.0e}"
        return print_ratio(f"Lasso path, {loss}, {shape}", seconds, name, found[0], target, accuracy)

    results = {"glmnet": by_glmnet(X, y, loss, alphas)} if has_glmnet else {}
    for name, peer in peers.items():
        if loss == "squared" or name in ("scikit-learn", "adelie"):
            # Time to import, compile and fit a second time for the objective.
            limit = min([PATIENCE, *(found[0] for found in results.values())]) * 1.5 + 5
            if found := within(limit if results else 600, peer, shape, loss):
                results[name] = found
    usual = min({"glmnet", "scikit-learn"} & set(results), key=lambda name: results[name][0])
    fastest = min(results, key=lambda name: results[name][0])
    ratio = report(usual, results[usual], 3)
    return ratio if fastest == usual else report(fastest, results[fastest], 2)


def peak_megabytes(work):
    tracemalloc.start()
    start = time.perf_counter()
    work()
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def check_scale():
    rng = np.random.default_rng(0)
    X = sparse.random_array((100_000, 200_000), density=5e-4, format="csc", rng=rng)
    y = X[:, :200] @ rng.normal(0, 3, 200) + rng.standard_normal(100_000)
    seconds, peak = peak_megabytes(lambda: fs.lasso_importance(X, y))
    work = "lasso_importance, sparse 100,000 x 200,000"
    print_check(work, f"{seconds:.1f} s, {peak:.0f} MB", "60 s, 1,000 MB", seconds < 60 and peak < 1_000)
    X = rng.standard_normal((1_000_000, 100), np.float32)
    y = X[:, :5].sum(axis=1) + rng.standard_normal(len(X))
    for name, target in {"squared": y, "logistic": y > 0}.items():
        seconds, peak = peak_megabytes(lambda target=target: fs.lasso_importance(X, target))
        work = f"lasso_importance, {name}, 1,000,000 x 100 float32"
        print_check(work, f"{seconds:.1f} s, {peak:.0f} MB", "under the table's 400 MB", peak < 400)


def main():
    named = [word for word in sys.argv[1:] if not word.startswith("-")]
    shapes = [shape for shape in SHAPES if shape in named] or (SHAPES[2:] if QUICK else SHAPES)
    if not (DATA / "riboflavin.parquet").exists():
        print("skipped: riboflavin.parquet is not in the folder of tables")
        shapes = [shape for shape in shapes if shape != "riboflavin"]
    losses = [loss for loss in ("squared", "logistic") if loss in named] or ["squared", "logistic"]
    optional = {"celer": by_celer, "skglm": by_skglm, "adelie": by_adelie}
    peers = {"scikit-learn": by_scikit_learn} | {
        name: peer for name, peer in optional.items() if has_python_peer(name)
    }
    has_glmnet = has_r_peer("glmnet")
    ratios = [compare(shape, loss, peers, has_glmnet) for loss in losses for shape in shapes]
    mean = np.exp(np.mean(np.log(ratios)))
    print_check("Lasso paths against the fastest peer, geometric mean", f"{mean:.1f}x", "5x", mean >= 5)
    if not QUICK and not named:
        check_scale()


if __name__ == "__main__":
    main()
