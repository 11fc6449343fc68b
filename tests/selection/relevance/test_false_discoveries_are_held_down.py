import numpy as np
import polars as pl
import pytest

import featsift as fs
from featsift.dataset import prepare
from featsift.models.linear.term_matrix import TermMatrix
from featsift.runtime.parallel import Runner
from featsift.selection.relevance import shadow
from featsift.selection.relevance.evidence import Question
from featsift.selection.relevance.shadows.forest_score import with_shadows
from featsift.selection.relevance.shadows.pair_scores import can_be_paired
from featsift.selection.relevance.shadows.q_values import estimate_false_shares
from featsift.selection.relevance.shadows.schedules import Donors
from featsift.selection.relevance.shadows.shadowed_terms import ShadowedTerms


def relevant(X, y, fdr=0.1, **roles):
    n_columns = X.shape[1]
    question = Question(fdr, np.zeros(n_columns, bool), np.arange(n_columns), criterion=None)
    evidence = shadow.find_relevant(prepare(X, y, **roles), question, 0, Runner())
    return set(np.flatnonzero(evidence.relevant).tolist())


@pytest.mark.parametrize(("fdr", "n_rounds"), [(0.01, 256), (0.1, 16), (0.3, 16)])
def test_the_rule_holds_its_rate_on_exchangeable_scores(rng, fdr, n_rounds):
    shares, hits = [], []
    for _ in range(100):
        scores = np.square(rng.standard_normal((n_rounds, 3, 2, 40)))
        scores[:, :, 0] = np.square(rng.standard_normal((3, 40)) + 4 * (np.arange(40) < 3))
        found = np.flatnonzero(estimate_false_shares(scores).q_values <= fdr)
        shares.append(np.count_nonzero(found >= 3) / max(1, len(found)))
        hits.append(np.count_nonzero(found < 3))
    assert np.mean(shares) <= fdr and np.mean(hits) > 2


def test_tied_scores_are_no_evidence():
    assert (estimate_false_shares(np.zeros((16, 3, 2, 5))).q_values == 1).all()


@pytest.mark.parametrize("is_permutation", [True, False])
def test_implicit_shadows_equal_explicit_ones(table, rng, is_permutation):
    dataset = prepare(table.with_columns(many=rng.integers(0, 300, 400).astype(str)), "y")
    donors = rng.permutation(400) if is_permutation else rng.integers(0, 400, 400)
    terms = TermMatrix.create(dataset)
    matrix, vectors = np.vstack([terms.dense, terms.sparse.toarray()]), rng.standard_normal((2, 400))
    expected = vectors @ np.vstack([matrix, matrix[:, donors]]).T
    np.testing.assert_allclose(ShadowedTerms(terms, Donors(donors)).products(vectors), expected, atol=1e-3)
    both = with_shadows(dataset.binned(), donors)
    bins = dataset.binned().bins.keep_features(np.tile(np.arange(dataset.values.shape[1]), 2))
    values = np.hstack([dataset.values.matrix, dataset.values.matrix[donors]])
    np.testing.assert_array_equal(both.codes, bins.encode(values, Runner()))
    np.testing.assert_array_equal([both.bins.n_bins, both.bins.high_byte], [bins.n_bins, bins.high_byte])


def test_one_signal_can_be_found_at_a_small_rate(rng):
    X = rng.standard_normal((200, 10))
    assert relevant(X, X[:, 3] + rng.standard_normal(200), fdr=0.005) == {3}


def test_a_pair_that_matters_only_together_is_found(rng):
    X = rng.standard_normal((500, 60))
    assert relevant(X, (X[:, 4] * X[:, 9] + 0.5 * rng.standard_normal(500)) > 0, fdr=0.01) == {4, 9}


def test_wild_outliers_do_not_hide_a_signal(rng):
    X = rng.standard_cauchy((300, 20))
    assert relevant(X, np.sign(X[:, 0]) + rng.standard_cauchy(300), fdr=0.05) == {0}


def test_subjects_and_random_walks_raise_few_alarms(rng):
    ids, alarms = np.repeat(np.arange(30), 10), 0
    for _ in range(8):
        subjects = rng.standard_normal((30, 11))[ids] + 0.2 * rng.standard_normal((300, 11))
        walks = rng.standard_normal((300, 11)).cumsum(0)
        alarms += bool(relevant(subjects[:, 1:], subjects[:, 0], groups=ids))
        alarms += bool(relevant(walks[:, 1:], walks[:, 0], time=np.arange(300)))
    assert alarms <= 3
    assert 0 in relevant(subjects[:, 1:], subjects[:, 0] + 2 * subjects[:, 1], groups=ids)
    assert 0 in relevant(walks[:, 1:], walks[:, 0] + walks[:, 1], time=np.arange(300))


def test_a_signal_inside_a_few_groups_is_found(rng):
    ids, X = np.repeat(np.arange(3), 100), rng.standard_normal((300, 8))
    assert relevant(X, 3 * ids + X[:, 0] + rng.standard_normal(300), fdr=0.05, groups=ids) == {0}


def test_a_tall_table_is_sampled_and_says_so(rng, monkeypatch):
    monkeypatch.setattr("featsift.selection.relevance.shadows.rounds.ROUND_ROWS", (500, 500))
    X = rng.standard_normal((3000, 8))
    selection = fs.select(X, X[:, 2] + rng.standard_normal(3000) > 0, proof=False)
    assert selection.relevant == ["x2"]
    assert any(notice.code == "rows_sampled" and "500" in notice.message for notice in selection.warnings)


def test_madelon(data):
    selection = fs.select(fs.read_table(data / "madelon_train.parquet"), "target", proof=False)
    known = 28, 48, 64, 105, 128, 153, 241, 281, 318, 336, 338, 378, 433, 442, 451, 453, 455, 472, 475, 493
    assert set(selection.relevant) >= {f"f{number}" for number in known}
    assert len(selection.relevant) <= 22 and len(selection.kept) <= 15


def test_a_block_of_noise_cannot_vouch_for_itself():
    """Fifty columns pass together, but one round of eight has shadows that do better."""
    scores = np.zeros((8, 1, 2, 50))
    scores[:, 0, 0] = 1
    scores[0, 0, 1, :2] = 2
    scores[0, 0, 1, 2:] = 0.9
    assert (estimate_false_shares(scores).q_values > 1 / 8).all()


def test_one_wild_round_does_not_outweigh_the_others(rng):
    scores = rng.random((64, 1, 2, 1000))
    scores[:, 0, 0, :50] = 3
    scores[0, 0, 1] = 4
    assert np.flatnonzero(estimate_false_shares(scores).q_values <= 0.1).tolist() == list(range(50))


def test_clear_verdicts_take_few_rounds(rng):
    X = rng.standard_normal((1000, 6))
    dataset = prepare(X, X.sum(axis=1) + rng.standard_normal(1000))
    question = Question(0.1, np.zeros(6, bool), np.arange(6), criterion=None)
    steps = []
    evidence = shadow.find_relevant(dataset, question, 0, Runner(report=lambda *step: steps.append(step)))
    assert evidence.relevant.all()
    assert sum(total for _, done, total in steps if done == total) == 4


def test_more_pairs_than_a_later_round_has_partners_are_all_found(rng):
    X = rng.standard_normal((1500, 60))
    assert relevant(X, (X[:, :20] * X[:, 20:40]).sum(axis=1)) >= set(range(40))


def test_rare_levels_count_alone_but_not_in_pairs(rng):
    codes = np.arange(600) % 100
    X = pl.DataFrame({"many": [f"level {code}" for code in codes]})
    y = rng.standard_normal(100)[codes] + 0.5 * rng.standard_normal(600)
    assert not can_be_paired(TermMatrix.create(prepare(X, y))).any()
    assert relevant(X, y) == {0}
