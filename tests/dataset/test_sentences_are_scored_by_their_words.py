"""A column of sentences is one column, scored through its words. Names, addresses and codes are not."""

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge

import featsift as fs
from featsift.dataset import prepare
from featsift.dataset.columns import TEXT_PARTS, encode_columns, learn_columns
from featsift.dataset.words import learn_words
from featsift.runtime.parallel import Runner
from featsift.tables.containers import as_table
from featsift.tables.source import MemorySource


def calls(share, chinese=False, n_rows=600):
    """`share` of the customers who left said so."""
    rng = np.random.default_rng(0)
    letters = [chr(0x4E00 + code) for code in range(500)] if chinese else list("klmnpqrs")
    # All words are of one length, so that a note's length tells nothing.
    vocabulary = ["".join(rng.choice(letters, 3 if chinese else 7)) for _ in range(60)]
    words = rng.choice(vocabulary, (n_rows, 6)).astype(object)
    left = rng.random(n_rows) < 0.3
    words[left & (rng.random(n_rows) < share), 3] = "想取消" if chinese else "Cancel,"
    notes = [("" if chinese else " ").join(row) for row in words]
    return pl.DataFrame({"noise": rng.normal(size=n_rows), "notes": notes, "left": left})


def test_the_features_are_those_of_scikit_learn():
    table = calls(0.5)
    dataset = prepare(table, "left")
    words = dataset.columns[1].words
    counter = CountVectorizer(min_df=5, binary=True).fit(table["notes"])
    assert set(words) == set(counter.vocabulary_)
    expected = counter.transform(table["notes"]).toarray()[:, [counter.vocabulary_[word] for word in words]]
    np.testing.assert_array_equal(dataset.values.matrix[:, 1 + len(TEXT_PARTS) :], expected)


@pytest.mark.parametrize(("chinese", "word"), [(False, "cancel"), (True, "想取消")])
def test_a_word_in_a_fifth_of_the_positive_rows_is_found_and_named(chinese, word):
    selection = fs.select(calls(0.2, chinese), "left", proof=False)
    notes = selection.columns[0]
    assert selection.kept == ["notes"] and notes.kind == "text" and notes.verdict == "keep"
    assert notes.telling_words == [word] and word in notes.reason and word in notes.profile.labels
    assert all(score.low > 0 for key, score in notes.scores.items() if key != "lasso")


def test_idle_words_earn_nothing_out_of_bag():
    (notes,) = [column for column in fs.rank(calls(0), "left").columns if column.name == "notes"]
    assert notes.scores["mda"].low < 0 and notes.telling_words == []


def test_a_forest_finds_the_word_in_later_rows():
    table = calls(1)
    forest = fs.ForestClassifier(20, random_state=0).fit(table.drop("left"), table["left"])
    later = pl.DataFrame({"noise": [0.0] * 3, "notes": ["I want to CANCEL!", "All is well", None]})
    assert forest.predict(later).tolist() == [True, False, False]


def test_the_lasso_names_the_word():
    lasso = fs.lasso_importance(calls(0.8), "left", alpha=0.05)
    assert lasso.term_names[lasso.term_coef.argmax()] == "notes has cancel"


def test_a_streamed_table_has_the_same_words():
    table = as_table(calls(0.5))
    assert learn_columns(MemorySource(table), [1]) == learn_columns(table, [1])


def test_a_streamed_table_is_encoded_a_few_rows_at_a_time(monkeypatch):
    table = calls(0.5).with_columns(left=pl.when(pl.col("noise") > -1).then("left"))
    expected = prepare(table, "left").values.matrix
    monkeypatch.setattr("featsift.dataset.preparing.held_rows", lambda _: 100)
    monkeypatch.setattr("featsift.dataset.values.streamed.part_rows", lambda _: 250)
    values = prepare(table, "left", runner=Runner()).values
    assert len(list(values.map_batches(lambda *_: None, None))) == 3
    np.testing.assert_array_equal(values.matrix, expected)


def test_words_are_bounded_and_none_is_rare():
    texts = pl.Series(["red green blue"] * 7 + ["red green"] * 6 + ["red secret"] * 4 + ["none"] * 5)
    assert learn_words(texts, 2) == ("red", "green")
    assert "secret" not in learn_words(texts, 100)


@pytest.mark.parametrize(
    "pattern",
    [
        "Smith{n}, Mr. John Henry",
        "Anna Maria Lopez{n}",
        "{n} north main street, springfield",
        "{n} Rue de la Paix, Paris",
        "北京市海淀区中关村大街{n}号",
        "user{n}@example.com",
        "AB-{n}-XK",
    ],
)
def test_names_addresses_and_codes_stay_identifiers(pattern):
    table = calls(0, n_rows=60).with_columns(notes=pl.Series([pattern.format(n=n) for n in range(60)]))
    assert [exclusion.name for exclusion in fs.rank(table, "left", method="lasso").excluded] == ["notes"]


def test_words_and_numbers_in_one_column_both_count():
    cells = [str(number) for number in range(30)] + ["low", "high"] * 20 + [None]
    table = as_table({"floor": cells})
    (column,) = learn_columns(table, [0])
    levels, numbers = encode_columns(table, [0], [column]).T
    assert [column.levels[int(level)] for level in levels[29:32]] == ["(a number)", "low", "high"]
    np.testing.assert_array_equal(numbers, [*range(30), *[np.nan] * 41])


def test_what_reading_a_frame_decided_is_in_the_result_without_its_cells():
    table = {
        "dose": ["<0.5", *[str(number / 4) for number in range(59)]],
        "age": ["Mr Secret", *[str(number % 40) for number in range(59)]],
        "floor": [str(number) for number in range(30)] + ["low", "high"] * 15,
        "y": np.random.default_rng(0).normal(size=60),
    }
    result = fs.rank(table, "y", method="lasso")
    said = {notice.code: notice.columns for notice in result.warnings}
    assert said["bounded_values"] == ["dose"] and said["stray_text"] == ["age"]
    assert said["words_and_numbers"] == ["floor"] and "Secret" not in result.to_json()


def test_an_estimator_is_given_the_words_and_a_mixed_columns_number():
    rng = np.random.default_rng(0)
    cancels, floors = rng.random(200) < 0.5, rng.integers(1, 30, 200)
    filler = [
        "we",
        "spoke",
        "to",
        "them",
        "about",
        "the",
        "bill",
        "and",
        "a",
        "new",
        "plan",
        "on",
        "the",
        "phone",
        "today",
    ]
    notes = [" ".join([*rng.choice(filler, 8), "cancel" if cancel else "renew"]) for cancel in cancels]
    floor = np.where(rng.random(200) < 0.6, rng.choice(["low", "high"], 200), floors.astype(str))
    X = {"notes": notes, "floor": floor, "noise": rng.normal(size=200)}
    selection = fs.select(X, 3 * cancels + rng.normal(size=200), estimator=Ridge(), cv=2)
    assert "notes" in selection.kept
    assert selection.proof.kept > 0.5
