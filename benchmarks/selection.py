"""`select` against known truths, real tables and its peers.

Name parts to run only those (`python selection.py truth madelon`). `--full` uses 50 seeds for each scenario,
the slow peers and the large tables, and takes hours.
"""

import importlib.util
import subprocess
import sys
import time
import warnings

import numpy as np
import polars as pl
from harness import (
    DATA,
    THREADS,
    has_python_peer,
    has_r_peer,
    print_check,
    print_ratio,
    run_parts,
    run_r,
    timed,
)
from selection_tables import OWN_SCENARIOS, random_walks, subjects
from sklearn import ensemble, feature_selection, linear_model, preprocessing

import featsift as fs
from featsift.dataset import prepare

FULL = "--full" in sys.argv
SEEDS = range(1000, 1050 if FULL else 1005)
MADELON = {28, 48, 64, 105, 128, 153, 241, 281, 318, 336, 338, 378, 433, 442, 451, 453, 455, 472, 475, 493}
# File, target, columns to drop.
SMALL_TABLES = [
    ("house_prices.csv", "SalePrice", []),
    ("titanic3.xls", "survived", ["boat", "body"]),
    ("winequality-red.csv", "quality", []),
    ("telco_churn.csv", "Churn", []),
    ("mammography.csv", -1, []),
    ("parkinsons_updrs.data", "total_UPDRS", []),
    ("AirQualityUCI.csv", "C6H6(GT)", []),
]
LARGE_TABLES = [
    ("madelon_train.parquet", "target", []),
    ("bike_hour.csv", "cnt", ["casual", "registered"]),
    ("adult.data", -1, []),
    ("bank-additional-full.csv", "y", []),
    ("agaricus.svmlight", "label", []),
    ("mnist_5k.csv.gz", -1, []),
    ("flights.parquet", "arr_delay", []),
]
R_BORUTA = """
library(Boruta)
colnames(X) <- paste0("x", seq_len(ncol(X)))
set.seed(1)
time <- seconds(fit <- Boruta(as.data.frame(X), %s(y), num.threads = threads))
result <- c(time, which(fit$finalDecision == "Confirmed") - 1)
"""


def shared_scenarios():
    """Those of truth.py beside the data folder, if it is there."""
    path = DATA.parent / "truth.py"
    if not path.exists():
        print(f"skipped: there is no {path.name} beside the data folder")
        return {}
    spec = importlib.util.spec_from_file_location("truth", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.SCENARIOS


def relevant(X, y, **options):
    return {int(name[1:]) for name in fs.select(X, y, proof=False, **options).relevant}


def false_share_and_f1(found, truth):
    hits = len(found & truth)
    return (len(found) - hits) / max(1, len(found)), 2 * hits / (len(found) + len(truth)) if truth else np.nan


def r_boruta(X, y):
    result = run_r(R_BORUTA % ("factor" if y.dtype.kind == "i" else ""), X=X, y=y)
    return result[0], set(result[1:].astype(int).tolist())


def boruta_py(X, y):
    from boruta import BorutaPy

    forest = ensemble.RandomForestClassifier if y.dtype.kind == "i" else ensemble.RandomForestRegressor
    start = time.perf_counter()
    model = forest(max_depth=5, max_features="sqrt", n_jobs=THREADS)
    fitted = BorutaPy(model, n_estimators="auto", random_state=0).fit(X, y)
    return time.perf_counter() - start, set(np.flatnonzero(fitted.support_).tolist())


def borutas():
    peers = {"R's Boruta": r_boruta} if has_r_peer("Boruta") else {}
    return peers | ({"BorutaPy": boruta_py} if has_python_peer("boruta") else {})


def peer_picks(X, y, slow_peers):
    test = feature_selection.f_classif if y.dtype.kind == "i" else feature_selection.f_regression
    marked = {
        "SelectFdr": feature_selection.SelectFdr(test, alpha=0.1).fit(X, y).get_support(),
        "LassoCV": linear_model.LassoCV().fit(preprocessing.scale(X), y).coef_,
    }
    picks = {name: set(np.flatnonzero(marks).tolist()) for name, marks in marked.items()}
    return picks | {name: peer(X, y)[1] for name, peer in slow_peers.items()}


def false_shares(scenarios, fdr):
    """Prints a row for each scenario, and returns its mean F1."""
    f1s = {}
    for name, make in scenarios.items():
        found = [false_share_and_f1(relevant(X, y, fdr=fdr), own) for X, y, own in map(make, SEEDS)]
        shares, f1 = np.array(found).T
        error, f1s[name] = shares.std(ddof=1) / np.sqrt(len(shares)), f1.mean()
        figure = f"{shares.mean():.3f} +- {error:.3f}, F1 {f1.mean():.3f}"
        print_check(f"{name}: false share at fdr={fdr}", figure, fdr, shares.mean() - 2 * error <= fdr)
    return f1s


def truth():
    if f1s := false_shares(shared_scenarios(), 0.1):
        mean = np.nanmean(list(f1s.values()))
        print_check("mean F1 over the scenarios", f"{mean:.3f}", 0.94, mean >= 0.94)


def further():
    false_shares(OWN_SCENARIOS, 0.1)


def rates():
    for fdr in 0.2, 0.05, 0.01:
        false_shares(shared_scenarios(), fdr)


def peers():
    """The Borutas take hours, and join in only with --full."""
    slow_peers = borutas() if FULL else {}
    for name, make in shared_scenarios().items():
        tables = [table for table in map(make, SEEDS) if table[2]]
        picks = [(peer_picks(X, y, slow_peers) | {"ours": relevant(X, y)}, own) for X, y, own in tables]
        if picks:
            f1s = {
                peer: np.mean([false_share_and_f1(found[peer], own)[1] for found, own in picks])
                for peer in picks[0][0]
            }
            ours, best = f1s.pop("ours"), max(f1s, key=f1s.get)
            figure = f"{ours:.3f} against {f1s[best]:.3f} for {best}"
            print_check(f"{name}: F1", figure, "within 0.03", ours >= f1s[best] - 0.03)


def related():
    seeds = range(1000, 1100 if FULL else 1020)
    for make, role in (subjects, "groups"), (random_walks, "time"):
        alarms, finds = [], []
        for seed in seeds:
            X, y, ids = make(seed, planted=False)
            noise = fs.select(X, y, proof=False, **{role: ids})
            alarms.append(bool(noise.relevant or noise.kept))
            X, y, ids = make(seed, planted=True)
            finds.append(0 in relevant(X, y, **{role: ids}))
        print_check(
            f"{make.__name__}: alarms on noise", f"{np.mean(alarms):.0%}", "15%", np.mean(alarms) <= 0.15
        )
        print_check(f"{make.__name__}: signal found", f"{np.mean(finds):.0%}", "90%", np.mean(finds) >= 0.9)
    bike = fs.read_table(DATA / "bike_hour.csv")
    found = set(fs.select(bike, "cnt", time="instant", drop=["casual", "registered"], proof=False).relevant)
    met = {"hr", "workingday"} <= found and bool({"temp", "atemp"} & found)
    print_check("bike_hour.csv in time order", sorted(found), "hour, working day, a temperature", met)


def madelon():
    train, valid = (pl.read_parquet(DATA / f"madelon_{part}.parquet") for part in ("train", "valid"))
    selection = fs.select(train, "target", proof=False)
    found = {int(name[1:]) for name in selection.relevant}
    figure = f"{len(found & MADELON)} and {len(found - MADELON)} others"
    print_check("Madelon: relevant", figure, "20 and 2", found >= MADELON and len(found) <= 22)
    print_check("Madelon: kept", len(selection.kept), 15, len(selection.kept) <= 15)
    forest = ensemble.RandomForestClassifier(500, random_state=0, n_jobs=THREADS)
    score = forest.fit(train[selection.kept], train["target"]).score(valid[selection.kept], valid["target"])
    print_check("Madelon: scikit-learn's forest on the kept", f"{score:.3f}", 0.88, score >= 0.88)


def with_shuffled_copies(file, target, dropped):
    table, rng = fs.read_table(DATA / file), np.random.default_rng(0)
    if not isinstance(table, pl.DataFrame):
        table = pl.DataFrame(table.matrix.toarray(), table.names).hstack(table.labels)
    target = table.columns[target] if isinstance(target, int) else target
    table = table.drop(dropped).drop_nulls(target)
    copies = [
        table[name].gather(rng.permutation(len(table))).alias(f"copy of {name}") for name in table.columns
    ]
    table = table.hstack([copy for copy in copies if copy.name != f"copy of {target}"])
    return table[rng.permutation(len(table))], target


def boosting_score(dataset, names, n_train):
    part = dataset.keep_columns([dataset.names.index(name) for name in names])
    classes, y = dataset.target.classes, dataset.target.values
    kind = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
    model = kind(categorical_features=(part.feature_levels > 2) & (part.feature_levels < 250), random_state=0)
    return model.fit(part.values.matrix[:n_train], y[:n_train]).score(
        part.values.matrix[n_train:], y[n_train:]
    )


def copies(tables=SMALL_TABLES + LARGE_TABLES * FULL):
    for file, target, dropped in tables:
        table, target = with_shuffled_copies(file, target, dropped)
        n_train = len(table) * 7 // 10
        selection, dataset = fs.select(table[:n_train], target, proof=False), prepare(table, target)
        n_copies = sum(name.startswith("copy of ") for name in selection.kept)
        everything, kept = (
            boosting_score(dataset, names, n_train) for names in (selection.names, selection.kept)
        )
        figure = f"{len(selection.kept)} kept, {n_copies} copies, {kept:.3f} against {everything:.3f}"
        print_check(
            f"{file} with shuffled copies", figure, "1 and 0.02", n_copies <= 1 and kept >= everything - 0.02
        )


def speed():
    """By default against R's Boruta on two scenarios: the peers take minutes on the rest."""
    tables = {name: make(0)[:2] for name, make in shared_scenarios().items()}
    rivals = borutas()
    if FULL:
        train = pl.read_parquet(DATA / "madelon_train.parquet")
        tables["Madelon"] = (
            train.drop("target").to_numpy().astype(float),
            train["target"].to_numpy().astype(int),
        )
    else:
        tables, rivals = dict(list(tables.items())[:3:2]), dict(list(rivals.items())[:1])
    ratios = []
    for name, (X, y) in tables.items() if rivals else ():
        ours, _ = timed(lambda X=X, y=y: fs.select(X, y, proof=False))
        theirs, peer = min((run(X, y)[0], peer) for peer, run in rivals.items())
        ratio = print_ratio(f"select on {name}", ours, peer, theirs, 20 if name == "Madelon" else None)
        ratios += [ratio] * (name != "Madelon")
    if ratios:
        mean = np.exp(np.log(ratios).mean())
        print_check(f"geometric mean over {len(ratios)} scenarios", f"{mean:.1f}x", "10x", mean >= 10)


def commands():
    for file, target, most in ("house_prices.csv", "SalePrice", 15), ("flights.parquet", "arr_delay", 120):
        command = [sys.executable, "-c", "from featsift.cli import main; main()", "select", str(DATA / file)]
        start = time.perf_counter()
        subprocess.run([*command, "--target", target], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        print_check(f"featsift select {file}, with proof", f"{seconds:.1f} s", f"{most} s", seconds <= most)


def main():
    warnings.simplefilter("ignore")
    run_parts(truth, further, rates, peers, related, madelon, copies, speed, commands)


if __name__ == "__main__":
    main()
