import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit

import featsift as fs
from featsift.dataset import prepare
from featsift.dataset.prewhitening import prewhiten
from featsift.study import SharedOptions, Study


def codes(result):
    return [notice.code for notice in result.warnings]


def test_a_schedule_that_all_subjects_share_is_found():
    rng = np.random.default_rng(0)
    patient, dose = np.repeat(np.arange(20), 6), np.tile([0, 1, 2, 4, 8, 16], 20)
    faint, noise, error = rng.normal(size=(3, 120))
    y = dose + 0.7 * faint + 3 * rng.normal(size=20)[patient] + error
    X = {"dose": dose, "faint": faint, "noise": noise}
    assert fs.select(X, y, groups=patient, proof=False).relevant == ["dose", "faint"]
    model = Ridge().fit(np.column_stack([dose, faint]), y)
    assert fs.permutation_importance(model, np.column_stack([dose, faint]), y, groups=patient).values[0] > 1


@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_the_hour_of_a_time_column_is_kept_and_proven_on_later_rows(estimator):
    rng = np.random.default_rng(0)
    hours = np.arange(600)
    rain, noise, error = rng.normal(size=(3, 600))
    table = pl.DataFrame(
        {
            "when": (3_600_000 * hours).astype("datetime64[ms]"),
            "rain": rain,
            "noise": noise,
            "rides": 4 * np.sin(hours * np.pi / 12) - rain + 0.5 * error,
        }
    )
    selection = fs.select(table[:480], "rides", time="when", test=table[480:], estimator=estimator)
    assert selection.kept == ["when", "rain"] and selection.proof.kept > 0.5


def test_a_faint_drift_in_the_means_of_many_rows_is_not_filtered():
    rng = np.random.default_rng(0)
    month, noise = np.arange(6000) // 150, rng.normal(size=6000)
    faint, strong = (prepare(noise[:, None], size * month / 40 + noise, time=month) for size in (0.4, 4))
    assert prewhiten(faint) is faint and prewhiten(strong) is not strong


@pytest.fixture(scope="module")
def drifting():
    rng = np.random.default_rng(0)
    month = np.arange(1200) // 50
    steady, dies, flips, error = rng.normal(size=(4, 1200))
    y = steady + dies * (month < 14) + np.where(month < 18, flips, -flips) + error
    return {"X": {"steady": steady, "dies": dies, "flips": flips}, "y": y, "time": month, "proof": False}


def test_effects_that_are_over_are_left_out_and_stored(drifting, tmp_path):
    selection = fs.select(**drifting)
    assert selection.kept == selection.best(1) == ["steady"]
    courses = {effect.column: effect.course for effect in selection.effects_over_time}
    assert courses == {"steady": "stable", "dies": "fades", "flips": "reverses"}
    assert "reverses" in selection["flips"].reason and "reverses" in repr(selection).partition("Keep")[0]
    (tmp_path / "result.json").write_text(selection.to_json())
    assert fs.load_result(tmp_path / "result.json").effects_over_time == selection.effects_over_time
    assert "Whether each effect lasts" in selection.to_html()


def test_a_forced_column_stays_with_a_notice(drifting):
    selection = fs.select(**drifting, keep=["flips"])
    assert selection.kept == ["steady", "flips"]
    assert "unstable_effect" in codes(selection)


def test_a_shop_is_proven_on_known_and_on_new_shops():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 20, 300)
    price, error = rng.normal(size=(2, 300))
    X, y = {"shop": shop.astype(str), "price": price}, 2 * rng.normal(size=20)[shop] + price + error
    selection = fs.select(X, y, cv=2)
    assert selection.kept == ["shop", "price"] and selection.proof_on_known_groups == selection.proof
    assert selection.proof_on_new_groups.kept < 0.4 < 0.7 < selection.proof.kept
    assert "groups_matter" in codes(selection)


def test_a_time_that_was_only_detected_does_not_reorder_the_users_splits():
    walks = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=0)
    X = {"a": walks[:, 0], "b": walks[:, 1], "date": np.arange(200)[::-1].astype("datetime64[D]")}
    dataset = Study.load(X, walks[:, 2], SharedOptions()).screened(()).dataset
    [(_, held_out)] = dataset.splits(PredefinedSplit(np.where(np.arange(200) < 50, 0, -1)), 0)
    assert dataset.rows.time is not None and held_out.tolist() == list(range(50))
