import numpy as np
import polars as pl
import pytest
from scipy import sparse

from featsift.dataset import prepare
from featsift.errors import InputError
from featsift.screening.screen import screen


def screened(columns, include=(), y=None, **options):
    table = pl.DataFrame(columns) if isinstance(columns, dict) else columns
    y = np.random.default_rng(1).normal(size=table.shape[0]) if y is None else y
    return screen(prepare(table, y, **options), include, 0)


def hints(dataset):
    return {
        notice.code: notice.columns[0] for notice in dataset.notices if notice.code.startswith("possible")
    }


@pytest.mark.parametrize("n", [40, 500, 20_000])
def test_codes_go_and_measurements_stay(n):
    rng = np.random.default_rng(0)
    identifiers = {
        "a": np.arange(n) + 1000,
        "b": rng.permutation(n),
        "c": rng.permutation(n * 5 // 4)[:n],
        "d": [f"{code:x}-k" for code in rng.choice(10**9, n, replace=False)],
        "orderNumber": rng.choice(10**9, n, replace=False),
        "customer_id": 7 * np.arange(n),
    }
    constants = {"one": np.ones(n), "word": ["same"] * n, "nothing": np.full(n, np.nan)}
    measurements = {
        "weight": rng.normal(size=n),
        "sorted": np.sort(rng.normal(size=n)),
        "views": rng.choice(8 * n, n, replace=False),
        "odometer": np.cumsum(rng.integers(1, 60, n)),
        "grid": np.linspace(0, 1, n),
        "number_of_visits": rng.choice(10**6, n, replace=False),
        "paid": rng.choice(10**6, n, replace=False),
        "flag": np.where(rng.random(n) < 0.5, 1, np.nan),
        "late": np.arange(n) >= n - 3,
        "note": [f"text {at}" if at % 3 == 0 else None for at in range(n)],
    }
    dataset = screened(identifiers | constants | measurements)
    assert dataset.names == list(measurements) and dataset.carried == list(identifiers)
    reasons = {exclusion.name: exclusion.reason for exclusion in dataset.excluded}
    assert "row number" in reasons["a"] and "constant" in reasons["word"] and "empty" in reasons["nothing"]


@pytest.mark.parametrize("n", [40, 300, 5_000])
def test_a_name_alone_leaves_out_no_measurement(n):
    rng = np.random.default_rng(n)
    measurements = {
        "reynolds_number": rng.integers(10**5, 10**6, n),
        "ReynoldsNumber": 500 * np.arange(1, n + 1),
        "rayleigh_number": (10 ** rng.uniform(4, 12, n)).round(),
        "copy_number": rng.lognormal(10, 1.5, n).round(),
        "NO": rng.choice(8 * n, n, replace=False),
        "cell_no": np.sort(rng.normal(5e6, 1e6, n).round()),
        "index": rng.lognormal(10, 1, n).round(),
        "ID": rng.lognormal(10, 1, n).round(),
    }
    codes = {
        "No": np.arange(n) + 1,
        "nr": np.sort(rng.choice(3 * n, n, replace=False)),
        "flight_number": rng.choice(20 * n, n, replace=False),
        "parcel_number": rng.integers(10**11, 10**12, n),
        "voucher_no": 20_240_000 + rng.choice(20 * n, n, replace=False),
        "user_id": rng.choice([0, 10**6, 10**7], n) + rng.choice(10 * n, n, replace=False),
    }
    dataset = screened(measurements | codes)
    assert dataset.names == list(measurements) and dataset.carried == list(codes)


def test_include_puts_a_column_back():
    columns = {"Id": np.arange(50), "flat": np.zeros(50), "x": np.arange(50) % 7}
    dataset = screened(columns, ["id", "x"])
    assert dataset.names == ["Id", "x"] and dataset.carried == []
    with pytest.raises(InputError, match="Did you mean 'flat'"):
        screened(columns, ["flatt"])
    with pytest.raises(InputError, match="dropped on request"):
        screened(columns, ["x"], drop=["x"])


def test_nothing_left_is_a_clear_error():
    with pytest.raises(InputError, match="'Id' is a row number; 'flat' is constant"):
        screened({"Id": np.arange(50), "flat": np.zeros(50)})


def test_sparse_constants_go():
    X = np.zeros((30, 4))
    X[:, 1], X[3, 2], X[:, 3] = 5, 1, np.arange(30)
    assert screened(sparse.csr_array(X)).names == ["x2"]


@pytest.mark.parametrize(
    ("file", "target", "identifiers", "hinted"),
    [
        ("Iris.csv", "Species", ["Id"], {}),
        ("breast_cancer.csv", "diagnosis", ["id"], {}),
        ("telco_churn.csv", "Churn", ["customerID"], {}),
        ("titanic_train.csv", "Survived", ["PassengerId", "Name"], {}),
        ("house_prices.csv", "SalePrice", ["Id"], {}),
        ("bank-additional-full.csv", "y", [], {}),
        ("bike_hour.csv", "cnt", ["instant", "dteday"], {"possible_time": "dteday"}),
        ("parkinsons_updrs.data", "total_UPDRS", ["subject#"], {"possible_group": "subject#"}),
    ],
)
def test_real_tables(real, file, target, identifiers, hinted):
    dataset = screen(real(file, target), (), 0)
    assert dataset.carried == identifiers and hints(dataset) == hinted


@pytest.mark.parametrize("as_text", [False, True])
def test_a_subject_is_noticed_whatever_its_name(as_text):
    rng = np.random.default_rng(0)
    subjects = rng.permutation(np.repeat(np.arange(30), 20))
    X = rng.normal(size=(30, 6))[subjects] + 0.1 * rng.normal(size=(600, 6))
    columns = {
        "k": [f"s{at}" for at in subjects] if as_text else subjects,
        "a": X[:, 0],
        "b": X[:, 1],
        "c": X[:, 2],
    }
    dataset = screened(columns, y=X[:, 5])
    assert hints(dataset) == {"possible_group": "k"}
    assert "--group k" in dataset.notices[-1].message and "groups='k'" in dataset.notices[-1].message
    assert hints(screened(columns, y=X[:, 5], groups="k")) == {}


def test_a_count_that_drives_other_columns_is_no_subject():
    rng = np.random.default_rng(0)
    count = rng.integers(0, 30, 600)
    a, b, y = count + rng.normal(size=(3, 600))
    assert hints(screened({"k": count, "a": a, "b": b}, y=y)) == {}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("when", np.arange(400).astype("datetime64[D]")),
        ("day", np.arange(400) // 4),
        ("t", np.arange(400) / 10),
        ("k", np.arange(400)),
        ("timestamp", 1_700_000_000 + np.random.default_rng(0).integers(0, 10**7, 400)),
    ],
)
def test_a_time_is_noticed(name, values):
    a, b, y = np.random.default_rng(0).normal(size=(3, 400)).cumsum(1)[:, values.argsort().argsort()]
    dataset = screened({"a": a, name: values, "b": b}, y=y)
    assert hints(dataset) == {"possible_time": name} and f"--time {name}" in dataset.notices[-1].message
    assert hints(screened({"a": a, name: values, "b": b}, y=y, time=name)) == {}


def test_durations_and_birthdays_are_no_times():
    rng = np.random.default_rng(0)
    born = rng.integers(0, 9000, 300).astype("datetime64[D]")
    columns = {
        "time": rng.exponential(size=300),
        "year_built": rng.integers(1900, 2000, 300),
        "birth_date": born,
    }
    assert hints(screened(columns | {"hour": np.arange(300) % 24, "row": np.arange(300)})) == {}


@pytest.mark.parametrize("name", ["Unnamed: 0", "rownames", "patientid", "订单编号", "zip_code", "HorseID"])
def test_each_kind_of_name_tells_a_scattered_code(name):
    codes = np.random.default_rng(0).choice(9_000, 300, replace=False)
    assert screened({name: codes, "views": codes}).carried == [name]


def test_each_pattern_of_values_confirms_an_identifier():
    draws = np.random.default_rng(0).normal(size=300)
    codes = {
        "sorted_id": np.sort(np.exp(10 + draws)).round(),
        "six_digit_id": (5e5 + 8e4 * draws).round(),
        "long_id": np.exp(25 + draws).round(),
    }
    assert screened(codes | {"x": draws}).carried == list(codes)


def test_a_year_or_rank_is_no_row_number():
    assert screened({"year": 1900 + np.arange(80), "rank": np.arange(80), "k": np.arange(80)}).carried == [
        "k"
    ]


def test_a_row_number_shows_through_rows_without_a_target():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(300) < 0.6, np.nan, rng.normal(size=300))
    assert screened({"k": np.arange(300), "x": rng.normal(size=300)}, y=y).carried == ["k"]


def test_the_clearer_the_name_of_a_subject_the_less_its_values_must_show():
    rng = np.random.default_rng(0)
    subjects = np.repeat(rng.permutation(30), 20)
    x, noise = rng.normal(size=(2, 600))
    a, b, y = rng.normal(size=(3, 30))[:, subjects]
    assert hints(screened({"patient": subjects, "x": x}, y=noise)) == {"possible_group": "patient"}
    assert hints(screened({"site": subjects, "x": x}, y=noise)) == {}
    assert hints(screened({"site": subjects, "x": x}, y=y + noise)) == {"possible_group": "site"}
    assert hints(screened({"k": subjects, "x": x}, y=y + noise)) == {}
    assert hints(screened({"age": subjects, "a": a, "b": b}, y=y)) == {}


@pytest.mark.parametrize(("n_traits", "blur", "n_noise"), [(4, 0.6, 0), (3, 0.1, 9)])
def test_a_subject_shows_in_many_loose_traits_or_a_few_tight_ones(n_traits, blur, n_noise):
    rng = np.random.default_rng(0)
    subjects = rng.permutation(np.repeat(np.arange(30), 20))
    traits = rng.normal(size=(30, n_traits + 1))[subjects] + blur * rng.normal(size=(600, n_traits + 1))
    X = np.column_stack([subjects, traits[:, 1:], rng.normal(size=(600, n_noise))])
    assert hints(screened(X, y=traits[:, 0])) == {"possible_group": "x0"}


def test_a_wide_table_is_searched_by_name():
    rng = np.random.default_rng(0)
    columns = {f"x{position}": rng.normal(size=100) for position in range(80)}
    named = {"patient": np.arange(100) % 20, "t": rng.permutation(100) / 10}
    assert hints(screened(columns | named)) == {"possible_group": "patient", "possible_time": "t"}


def test_a_sorted_table_does_not_drift():
    rng = np.random.default_rng(0)
    y = np.sort(rng.normal(size=400))
    a, b, near = y + 0.2 * rng.normal(size=(3, 400))
    assert hints(screened({"k": np.arange(400), "a": a, "b": b}, y=y)) == {}
    assert "possible_time" not in hints(screened({"k": np.arange(400) // 10, "a": a, "b": b}, y=near))


def test_a_short_name_can_be_an_identifiers():
    rng = np.random.default_rng(0)
    numbers = rng.choice(1800, 600, replace=False)
    assert screened({"pid": numbers, "bid": numbers, "x": rng.normal(size=600)}).carried == ["pid"]


def test_a_code_that_repeats_only_in_copied_rows_is_an_identifier():
    rng = np.random.default_rng(0)
    size, rooms, price = rng.normal(size=(3, 200))
    listings = pl.DataFrame(
        {
            "listing": [f"L{number}" for number in range(200)],
            "listing_code": rng.choice(10**6, 200, replace=False),
            "street": [f"street {number}" for number in rng.integers(0, 60, 200)],
            "size": size,
            "rooms": rooms,
        }
    )
    rows = rng.integers(0, 200, 600)
    assert screened(listings[rows], y=price[rows]).carried == ["listing", "listing_code"]
    # Repeated measurements of one subject are no copies.
    remeasured = screened(listings[rows], y=price[rows] + rng.normal(size=600))
    assert not any("identifier" in exclusion.reason for exclusion in remeasured.excluded)


def test_ranks_are_no_row_numbers():
    rng = np.random.default_rng(0)
    wealth, noise = rng.normal(size=(2, 90))
    ranked = {"x": noise, "wealth": wealth.argsort().argsort(), "shuffled": rng.permutation(90)}
    assert screened(ranked, y=wealth + noise).carried == ["shuffled"]
    assert screened({name: rng.permutation(90) for name in ("clergy", "lottery", "trade")}).carried == []


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("usual", [0, 7, np.nan])
def test_a_column_that_varies_in_two_rows_goes(usual, container):
    X = np.full((400, 3), usual, float)
    X[0, 0], X[:2, 1], X[[0, 100, 399], 2] = 1, 1, 1
    assert screened(container(X)).names == ["x2"]
    assert screened(container(X), ["x1"]).names == ["x1", "x2"]
