"""Does the time grow faster than the table, or jump for awkward columns? One thread."""

import numpy as np
import pandas as pd
from harness import print_check, run_parts, timed

import featsift as fs


def numbers(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    return X, X[:, :5].sum(axis=1) + rng.standard_normal(n_rows)


def listings(n_distinct=1350, n_copies=150):
    """Rents with copied rows, and towns, streets and addresses of about 130, 760 and 1,260 levels."""
    rng = np.random.default_rng(1)
    street = rng.integers(0, 1100, n_distinct)
    town = (rng.zipf(1.2, 1100) % 140)[street]
    area = rng.lognormal(4, 0.4, n_distinct)
    table = pd.DataFrame(
        {
            "town": [f"town {number}" for number in town],
            "street": [f"street {number}" for number in street],
            "address": [f"street {number}/{rng.integers(8)}" for number in street],
            "area": area,
            "rooms": np.round(area / 25 + rng.normal(0, 0.6, n_distinct)).clip(1),
            "floor": rng.integers(0, 9, n_distinct),
        }
    )
    for number in range(9):
        table[f"extra {number}"] = rng.choice(["yes", "no"], n_distinct)
    location = rng.normal(0, 0.3, 140)[town] + rng.normal(0, 0.1, 1100)[street]
    comfort = 0.06 * (table["extra 0"] == "yes") + 0.008 * table["floor"]
    table["rent"] = area * np.exp(location + comfort + rng.normal(0, 0.3, n_distinct))
    table = pd.concat([table, table.sample(n_copies, random_state=0)], ignore_index=True)
    return table.drop(columns="rent"), table["rent"]


def compare(work, function, table, reference, most):
    seconds = timed(lambda: function(*table, n_jobs=1))[0]
    reference_seconds = timed(lambda: function(*reference, n_jobs=1))[0]
    ratio = seconds / reference_seconds
    print_check(
        work, f"{seconds:.2f} s over {reference_seconds:.2f} s, {ratio:.1f}x", f"{most}x", ratio <= most
    )


def rows():
    compare("rank, 20,000 rows over 2,000 (50 columns)", fs.rank, numbers(20_000, 50), numbers(2000, 50), 10)


def columns():
    for n_rows in 500, 2000:
        work = f"rank, 5,000 columns over 500 ({n_rows:,} rows)"
        compare(work, fs.rank, numbers(n_rows, 5000), numbers(n_rows, 500), 10)


def many_levels():
    X, y = listings()
    compare("select, 1,500 listings over as many numbers", fs.select, (X, y), numbers(*X.shape), 2)


if __name__ == "__main__":
    fs.rank(*numbers(200, 10))
    run_parts(rows, columns, many_levels)
