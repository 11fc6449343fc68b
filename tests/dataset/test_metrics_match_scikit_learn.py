import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import f1_score, get_scorer, make_scorer

from featsift import InputError
from featsift.dataset.metrics import METRICS, OF_POSITIVE_CLASS, score_predictions
from featsift.dataset.metrics.foreign import score_through_scikit_learn


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", METRICS)
def test_every_metric_matches_with_ties_and_weights(name):
    rng = np.random.default_rng(0)
    metric = METRICS[name]
    for trial in range(12):
        weights = [None, rng.random(40), rng.integers(0, 3, 40).astype(float)][trial % 3]
        if metric.needs == "values":
            classes, y, predictions = None, rng.integers(5, size=40) / 2, rng.normal(size=40).round(1)
            weights = None if name == "neg_max_error" else weights
        else:
            classes = np.arange(2 if name in (*OF_POSITIVE_CLASS, "roc_auc") else 2 + trial % 2 * 2)
            y = rng.permutation(40) % len(classes)
            predictions = rng.multinomial(8, np.ones(len(classes)) / len(classes), 40) / 8
        expected = score_through_scikit_learn(get_scorer(name), y, predictions, weights, classes)
        assert score_predictions(name, y, predictions, weights, classes) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", METRICS)
def test_many_sets_of_predictions_score_as_each_does_alone(name):
    rng = np.random.default_rng(1)
    metric, y, weights = METRICS[name], rng.integers(3, size=30), rng.random(30)
    predicted = {"values": rng.random((2, 4, 30)), "labels": rng.integers(3, size=(2, 4, 30))}.get(
        metric.needs, rng.random((2, 4, 30, 3)).round(1)
    )
    alone = [[metric.compute(y, one, weights) for one in some] for some in predicted]
    assert np.array_equal(metric.compute(y, predicted, weights), alone)


def test_other_scorers_go_through_scikit_learn_and_functions_see_the_labels():
    y, probabilities = np.array([0, 0, 1, 1]), np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7], [0.1, 0.9]])
    scorer = make_scorer(f1_score, pos_label="no")
    assert score_predictions(scorer, y, probabilities, None, ["no", "yes"]) == pytest.approx(2 / 3)
    assert score_predictions("positive_likelihood_ratio", y, probabilities, None, ["no", "yes"]) == 2


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_r2_survives_extreme_targets(scale):
    assert score_predictions("r2", np.array([1, 2, 3]) * scale, np.array([1, 2, 4]) * scale) == pytest.approx(
        0.5
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [("acuracy", "Try 'accuracy'"), ("r2", "holds classes"), ("f1", "f1_macro"), ("roc_auc", "one class")],
)
def test_a_score_that_does_not_suit_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        score_predictions(name, np.zeros(3, int), np.eye(3), None, ["a", "b", "c"])


def test_our_metrics_do_not_import_scikit_learn():
    code = (
        "import sys, featsift.dataset.metrics as m;"
        "m.score_predictions('r2', [1, 2], [1, 2]); print(*sys.modules)"
    )
    assert "sklearn" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
