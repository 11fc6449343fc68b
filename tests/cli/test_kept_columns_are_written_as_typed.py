from pathlib import Path

import polars as pl
import pytest

SELECT = ["select", "homes.csv", "--target", "price"]


def as_typed(path, **options):
    return pl.read_csv(path, infer_schema=False, **options)


@pytest.fixture
def stored(homes, homes_selection):
    Path("result.json").write_text(homes_selection, encoding="utf-8")


def test_select_answers_first_and_writes_what_it_kept(run, homes):
    done = run(*SELECT, "--group", "street", "-o", "small.csv", "--report", "page.html")
    assert done.stdout.startswith("Keep 2 of 4 columns")
    assert as_typed("small.csv").equals(as_typed("homes.csv")["id", "size", "zone", "street", "price"])
    carried = done.stderr.split("not for training:")[1]
    assert "id" in carried and "street" in carried
    assert "Keep 2 of 4 columns" in Path("page.html").read_text(encoding="utf-8")


def test_select_passes_its_options_on(run_json, homes):
    result = run_json(*SELECT, "--keep", "noise", "--max-columns", 2, "--strategy", "lasso", "--no-proof")
    assert "noise" in result["kept"] and len(result["kept"]) == 2
    assert result["proof"] is None
    assert "--no-proof" in result["command"]


def test_a_test_file_supplies_the_proof_and_is_not_written_over(run, run_json, homes):
    homes[:150].write_csv("homes.csv")
    homes[150:].write_csv("test.csv")
    assert run_json(*SELECT, "--test", "test.csv")["proof"]["n_rows"] == 50
    assert "never written over" in run(*SELECT, "--test", "test.csv", "-o", "test.csv", status=2).stderr


def test_apply_goes_by_name_and_needs_no_target(run, stored):
    Path("new.csv").write_text("zone;other;size\n007;a;1.50\n010;b;\n")
    run("apply", "result.json", "new.csv", "-o", "small.csv")
    assert Path("small.csv").read_text() == "zone;size\n007;1.50\n010;\n"


def test_apply_names_every_missing_column(run, stored, homes):
    homes.drop("size", "zone").write_csv("new.csv")
    message = run("apply", "result.json", "new.csv", "-o", "small.csv", status=2).stderr
    assert "'size'" in message and "'zone'" in message
    assert not Path("small.csv").exists()


@pytest.mark.parametrize("out", ["homes.csv", "result.json"])
def test_apply_never_writes_over_an_input(run, stored, out):
    before = Path(out).read_bytes()
    run("apply", "result.json", "homes.csv", "-o", out, status=2)
    assert Path(out).read_bytes() == before


def test_a_ranking_cannot_be_applied(run, homes):
    Path("result.json").write_text(run("rank", *SELECT[1:], "--json").stdout, encoding="utf-8")
    assert "select" in run("apply", "result.json", "homes.csv", "-o", "small.csv", status=2).stderr


@pytest.mark.parametrize(("order", "status"), [("price size noise floor", 2), ("size noise floor price", 0)])
def test_without_a_header_a_missing_target_must_not_shift_the_columns(run, homes, order, status):
    names = order.split()
    homes[names].write_csv("old.csv", include_header=False)
    homes[names].drop("price").write_csv("new.csv", include_header=False)
    result = run("select", "old.csv", "--target", names.index("price") + 1, "--no-proof", "--json").stdout
    Path("result.json").write_text(result, encoding="utf-8")
    run("apply", "result.json", "new.csv", "-o", "small.csv", status=status)
    assert status or str(homes["size"][0]) in Path("small.csv").read_text()
