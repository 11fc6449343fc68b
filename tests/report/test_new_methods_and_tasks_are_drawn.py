from dataclasses import replace

from matplotlib.figure import Figure

from featsift.importance import methods


def scored_by(result, key):
    result.columns = [replace(column, scores={key: column.scores["mda"]}) for column in result.columns]
    result.units = {key: "bits"}
    return result


def test_a_registered_method_is_named_in_every_form(make):
    words = {"title": "Novel importance", "heading": "Nov", "meaning": "what nothing else tells"}
    methods.METHODS.append(replace(methods.METHODS[0], key="novel", option="novel", **words))
    try:
        result = scored_by(make("ranking", 4), "novel")
        for text in repr(result), result.to_html(), result._repr_html_():
            assert "Nov" in text and "What nothing else tells. Unit: bits." in text
        assert "Novel importance" in result.to_html()
        assert result.plot(Figure().subplots()).get_title() == "Novel importance"
    finally:
        methods.METHODS.pop()


def test_the_method_of_a_later_release_goes_by_its_key(make):
    result = scored_by(make("ranking", 4), "unheard_of")
    assert "unheard_of" in repr(result) and "unheard_of" in result.to_html()


def test_a_task_without_classes_is_drawn_as_means(make):
    regression = make("ranking", 4)
    page = replace(regression, task="count").to_html()
    assert "Count on 1,200 rows." in page
    assert page == regression.to_html().replace("Regression", "Count").replace("regression", "count")
