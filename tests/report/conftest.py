import numpy as np
import pytest

from featsift import results as r

AWKWARD_NAMES = [
    "<script>window.injected = 1</script>",
    "$a^$",
    "[/b]",
    "客户的年收入（万元）",
    "how_satisfied_were_you_with_" + "the_service_" * 9 + "today",
    "\x1b[2Jwipe\x07\x9b\r\nnext",
    '"><img src=x onerror="window.injected = 1">',
    "_private {{ 7 * 7 }} &amp;",
]
METHODS = ["gini", "gini_corrected", "mda", "mda_conditional", "lasso"]


def make_selection(names, scale=1.0):
    """A result with every part filled in. Scores fall with position, but for the Lasso's."""
    random = np.random.default_rng(0)
    verdicts = ["keep", "keep", "redundant", "keep", "weak"] + ["no_evidence"] * len(names)
    columns = []
    for at, (name, verdict) in enumerate(zip(names, verdicts, strict=False)):
        size = 0.4 / (1 + at)
        values = [size / 2 + 0.02, size - 0.03, size, size / 5, float(random.uniform(0, 0.3))]
        scores = [r.Score(v * scale, (v - 0.03) * scale, (v + 0.03) * scale) for v in values]
        means = [[(5 + step * size) * scale] for step in range(3)]
        columns.append(
            r.ColumnResult(
                name,
                "numeric",
                dict(zip(METHODS, scores, strict=True)),
                missing_share=at % 4 / 10,
                lasso_sign=1 if at % 2 else -1,
                cluster=0 if at in (0, 2) and len(names) > 2 else None,
                profile=r.TargetProfile([name, "2 to 5", "missing"], [50, 40, 10], means) if at < 9 else None,
                verdict=verdict,
                reason=f"covered by {names[0]}" if verdict == "redundant" else "scores as its shadows do",
                q_value=min(1.0, 0.002 * (1 + at)),
                covered_by=names[:1] if verdict == "redundant" else [],
                direction=[1, -1, 0][at % 3],
                direction_level=name if at == 1 else None,
                chosen_share=1.0 if verdict == "keep" else 0.2,
            )
        )
    alphas = np.geomspace(1, 0.001, 20) * scale
    paths = {name: [step * 0.05 / (1 + at) for step in range(20)] for at, name in enumerate(names[:10])}
    losses = [(1 + (step - 12) ** 2 / 100) * scale for step in range(20)]
    best = [*names[:2], *names[3:4], *names[2:3], *names[4:8]]
    periods = [
        r.PeriodScore(0, 0.5, 600, 1.0, 0.8, 1.2, 0.1),
        r.PeriodScore(0.5, 1, 600, -1.0, -1.2, -0.8, -0.1),
    ]
    return r.Selection(
        task="regression",
        target="<b>price</b>",
        n_rows=1200,
        columns=columns,
        excluded=[r.Exclusion("<i>Id</i>", "a row number")],
        warnings=[r.Notice("missing_target", "Left out 3 rows with no target.")],
        units={method: f"unit of {method}" for method in METHODS},
        order="by the largest of three scores",
        model=r.ModelScore("r2", 0.87, 0.0, "forest"),
        clusters=[r.Cluster([names[0], names[2]], names[0], columns[0].scores)] if len(names) > 2 else [],
        lasso_path=r.LassoCurve(
            alphas.tolist(), losses, [0.1 * scale] * 20, float(alphas[12]), "loss", paths
        ),
        settings={"fdr": 0.1, "drop": ["<u>x</u>"], "proof": True},
        command="featsift select homes.csv --target '<b>price</b>'",
        relevant=names[:5],
        kept=[column.name for column in columns if column.verdict == "keep"],
        proof=r.Proof(
            "r2", 0.871, 0.868, -0.009, 0.004, 0.0, "as good", "They are as good.", "5 folds", 1200
        ),
        curve=[r.CurvePoint(n, 0.9 - 0.3 / n**2, 0.88 - 0.3 / n**2, 0.92 - 0.3 / n**2) for n in range(1, 6)],
        curve_metric="r2",
        path=[r.PathPoint(best[:n], 0.9 - 0.3 / n**2, 0.5, 0.95) for n in range(1, len(best) + 1)],
        effects_over_time=[r.EffectOverTime(names[0], periods, "reverses", 0.5, -1.0)],
    )


def as_ranking(selection):
    shared = {name: getattr(selection, name) for name in r.Ranking.__dataclass_fields__}
    shared["columns"] = [
        r.ColumnResult(c.name, c.kind, c.scores, c.missing_share, c.lasso_sign, c.cluster, c.profile)
        for c in selection.columns
    ]
    return r.Ranking(**shared)


def as_importance(selection):
    columns = selection.columns[::-1]
    values, low, high = np.array([list(vars(column.scores["mda"]).values()) for column in columns]).T
    names = [column.name for column in columns]
    return r.Importance(names=names, values=values, low=low, high=high, method="Shuffling", unit="$ per row$")


KINDS = {"selection": lambda selection: selection, "ranking": as_ranking, "importance": as_importance}


@pytest.fixture
def awkward_names():
    return AWKWARD_NAMES


@pytest.fixture
def make():
    """make(kind, names or a count of columns, scale of the scores)"""

    def build(kind, names=AWKWARD_NAMES, scale=1.0):
        names = [f"column_{at}" for at in range(names)] if isinstance(names, int) else names
        return KINDS[kind](make_selection(names, scale))

    return build


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param
