"""Write one of the simulated tables of the manual's guides: python examples/simulate.py churn"""

import argparse
from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import expit


def churn(rng: np.random.Generator) -> pl.DataFrame:
    """Contract, tenure, support calls and price drive churn. The exit survey is sent after it."""
    n_rows = 4000
    contract = rng.choice(["monthly", "one year", "two years"], n_rows, p=[0.55, 0.25, 0.2])
    tenure = rng.integers(1, 73, n_rows)
    price = rng.uniform(20, 110, n_rows).round(2)
    calls = rng.poisson(1.2, n_rows)
    log_odds = -3.2 + 1.6 * (contract == "monthly") + 2.5 * np.exp(-tenure / 12) + 0.5 * calls
    has_left = rng.random(n_rows) < expit(log_odds + 0.02 * (price - 65))
    was_surveyed = has_left & (rng.random(n_rows) < 0.6)
    return pl.DataFrame(
        {
            "customer_id": [f"C{number}" for number in 10_000 + rng.permutation(n_rows)],
            "contract": contract,
            "tenure_months": tenure,
            "monthly_price": price,
            "total_paid": (tenure * price * rng.uniform(0.95, 1.05, n_rows)).round(2),
            "support_calls": calls,
            "age": rng.integers(18, 85, n_rows),
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
            "payment": rng.choice(["card", "transfer", "cheque"], n_rows),
            "data_gb": rng.lognormal(2, 0.7, n_rows).round(1),
            "exit_survey": np.where(was_surveyed, rng.integers(1, 6, n_rows), np.nan),
            "churned": np.where(has_left, "yes", "no"),
        }
    ).fill_nan(None)


def proteins(rng: np.random.Generator) -> pl.DataFrame:
    """P001, P002 and P003 mark the disease. P004 follows P001, and P005 follows only age."""
    n_patients, n_proteins = 200, 300
    is_ill = rng.permutation(n_patients) < n_patients // 2
    age = rng.normal(55 + 9 * is_ill, 9).round()
    levels = rng.normal(size=(n_patients, n_proteins))
    levels[:, :3] += np.outer(is_ill, [1.3, -1.0, 0.9])
    levels[:, 3] = levels[:, 0] + 0.4 * levels[:, 3]
    levels[:, 4] = (age - 60) / 10 + 0.4 * levels[:, 4]

    patient = np.repeat(np.arange(n_patients), 2)
    measured = 8 + levels[patient] + 0.3 * rng.normal(size=(len(patient), n_proteins))
    columns = {
        "patient": [f"S{number + 1:03}" for number in patient],
        "diagnosis": np.where(is_ill[patient], "ill", "healthy"),
        "age": age[patient].astype(int),
    }
    for number in range(n_proteins):
        columns[f"P{number + 1:03}"] = measured[:, number].round(2)
    return pl.DataFrame(columns)


def sales(rng: np.random.Generator) -> pl.DataFrame:
    """Weekends, rain and discounts move sales. Leaflets do too, until the last 270 days."""
    n_days = 1095
    days = [date(2022, 1, 1) + timedelta(days=number) for number in range(n_days)]
    is_weekend = np.array([day.weekday() >= 5 for day in days])
    rain = (rng.exponential(5, n_days) * (rng.random(n_days) < 0.4)).round(1)
    discount = rng.choice([0, 5, 10, 20], n_days)
    leaflets = rng.integers(0, 500, n_days)
    leaflets_work = np.arange(n_days) < n_days - 270
    level = 600 + np.cumsum(rng.normal(0, 4, n_days))
    effects = 50 * is_weekend - 6 * rain + 4 * discount + 0.2 * (leaflets - 250) * leaflets_work
    return pl.DataFrame(
        {
            "day": days,
            "rain_mm": rain,
            "discount": discount,
            "leaflets": leaflets,
            "wind_kmh": rng.gamma(4, 4, n_days).round(),
            "share_index": (1000 + np.cumsum(rng.normal(0, 8, n_days))).round(1),
            "followers": 5000 + np.cumsum(rng.integers(-20, 26, n_days)),
            "sales": (level + effects + rng.normal(0, 20, n_days)).round().astype(int),
        }
    )


TABLES = {"churn": churn, "proteins": proteins, "sales": sales}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    name = parser.parse_args().table
    table = TABLES[name](np.random.default_rng(0))
    table.write_csv(f"{name}.csv")
    print(f"Wrote {name}.csv: {table.height:,} rows, {table.width} columns.")
