import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import bench
from bench.api import columns, evaluating
from bench.api.features import bags_of
from bench.splits.folds import Splits
from tests.api.api_support import follow
from tests.support import Shell

pytestmark = pytest.mark.filterwarnings("ignore:With under")

CLASSES = ["Low", "Medium", "High"]
PATIENTS = np.repeat(np.arange(18), 2)
GRADES = PATIENTS % 3
NAMES = [CLASSES[grade] for grade in GRADES]
VECTORS = np.random.default_rng(0).normal(GRADES[:, None], 1, (36, 4))
QUICK = {"repeats": 1, "outer_folds": 2, "inner_folds": 2, "replicates": 20}


def evaluate(features=VECTORS, labels=NAMES, groups=PATIENTS, **options):
    return bench.evaluate(features, labels, groups, **{"classes": CLASSES} | QUICK | options)


def test_importing_loads_nothing_and_every_name_resolves():
    code = "import sys, bench; print([m for m in sys.modules if m.startswith(('bench.', 'numpy'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert all(getattr(bench, name).__name__ == name in dir(bench) for name in bench.__all__)
    assert not hasattr(bench, "evaluated")


def test_arrays_in_any_order_give_the_numbers_of_the_commands(evaluated_once, tmp_path):
    shell = Shell(evaluated_once)
    table = pl.read_csv(evaluated_once / "labels.csv").sample(fraction=1, shuffle=True, seed=0)
    features = {
        name: [np.load(evaluated_once / name / f"{sample}.npy") for sample in table["sample"]]
        for name in ("strong", "weak")
    }
    classes = ["G1", "G2", "G3"]
    result = bench.evaluate(
        features, table["label"], table["patient"], classes=classes, samples=table["sample"]
    )
    assert result.leaderboard().to_dicts() == shell.rows("leaderboard")
    options = {"metric": "calibrated_nll", "weight": "patient"}
    assert_frame_equal(result.leaderboard(**options), bench.leaderboard(evaluated_once, **options))
    ours = result.predictions.sort("name", "repeat", "sample")
    assert ours.drop("row").to_dicts() == shell.query(
        "FROM predictions ORDER BY name, repeat, sample"
    )
    assert table["sample"].gather(ours["row"]).equals(ours["sample"])

    weak = ours.filter(name="weak")
    chances = pl.DataFrame(
        weak["probabilities"].to_list(), [f"p_{c}" for c in classes], orient="row"
    )
    weak["patient", "label", "predicted", "repeat"].hstack(chances).write_csv(tmp_path / "weak.csv")
    scores = bench.score(
        *weak["label", "predicted", "patient"],
        classes=classes,
        probabilities=chances[:, ::-1],
        repeat=weak["repeat"],
    )
    assert scores.to_dicts() == shell.rows("score", tmp_path / "weak.csv", "--classes", "G1,G2,G3")
    on_board = result.metrics("weak").join(scores, "metric", "semi", maintain_order="left")
    assert_frame_equal(scores, on_board)


def test_the_page_runs(documented):
    _, session = follow("python.md", documented)
    board = session["result"].leaderboard()
    assert set(board["name"]) == {"selector", "ensemble", "coral", "tiles", "knn"}
    assert session["scores"].filter(metric="qwk")["value"][0] == pytest.approx(board["value"][0])
    assert board["value"][0] > 0.6
    assert "baseline" in session["board"]["name"]


def test_scores_agree_with_scikit_learn_in_the_given_order_of_classes():
    random = np.random.default_rng(1)
    chances = torch.tensor(random.normal(np.eye(3)[GRADES])).softmax(1)
    predicted = chances.argmax(1)
    found = bench.score(NAMES, predicted, PATIENTS, classes=CLASSES, probabilities=chances)
    values = dict(found["metric", "value"].rows())
    assert values["qwk"] == pytest.approx(cohen_kappa_score(GRADES, predicted, weights="quadratic"))
    assert values["macro_auroc"] == pytest.approx(roc_auc_score(GRADES, chances, multi_class="ovr"))
    for wrong, message in (
        (chances[:, [2, 0, 1]], "fits the order High, Low, Medium"),
        (chances.flip(1), "fits the order High, Medium, Low"),
        (chances.log(), "sum other than 1"),
        (chances[:, 1], r"shape \(36,\)"),
    ):
        with pytest.raises(bench.BenchError, match=message):
            bench.score(NAMES, predicted, PATIENTS, classes=CLASSES, probabilities=wrong)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        pl.Series,
        lambda x: pl.Series(x.tolist()),
        lambda x: pd.Series(list(x)),
        lambda x: pd.DataFrame(x).convert_dtypes(),
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: list(torch.tensor(x)),
        lambda x: x[:, None],
    ],
)
def test_every_form_of_features_gives_the_same_bags(form):
    np.testing.assert_array_equal(bags_of(form(VECTORS), "features"), VECTORS[:, None])


def test_every_form_of_bags_is_read():
    bags = [VECTORS[:2], VECTORS[2:5]]
    lists = [bag.tolist() for bag in bags]
    for given in (bags, lists, pl.Series(lists), pd.Series(bags), [*map(torch.tensor, bags)]):
        assert [bag.tolist() for bag in bags_of(given, "features")] == lists


@pytest.mark.parametrize(
    "given",
    [
        NAMES,
        GRADES,
        GRADES[:, None].astype(float),
        torch.tensor(GRADES),
        list(torch.tensor(GRADES)),
        np.array(NAMES, "S"),
        pd.Series(NAMES, dtype="category"),
        pd.Series(GRADES, dtype="Int64"),
        pl.Series(NAMES, dtype=pl.Categorical),
        [f" {name.upper()}" for name in NAMES],
    ],
)
def test_every_form_of_labels_gives_the_same_classes(given):
    assert columns.class_names({"labels": columns.required(given, "labels")}, CLASSES) == [NAMES]


def test_numbers_among_the_classes_are_names_and_never_indices():
    assert columns.class_names({"labels": ["0", "2"]}, ["2", "1", "0"]) == [["0", "2"]]
    with pytest.raises(bench.BenchError, match='"0" is not one of 1, 2, 3'):
        columns.class_names({"labels": ["0", "1", "2"]}, ["1", "2", "3"])


def _with(values, at, value):
    return [value if place == at else each for place, each in enumerate(values)]


FRAME = pd.DataFrame(VECTORS).assign(grade=GRADES)
RANKED = pd.Series(pd.Categorical(NAMES, CLASSES, ordered=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": None}, "never guessed"),
        ({"groups": _with(map(str, PATIENTS), 3, np.nan)}, "patient is missing in row 3"),
        ({"groups": pd.Series(_with(PATIENTS, 3, None), dtype="Int64")}, "missing in row 3"),
        ({"groups": "patient"}, "one value for each sample, not a str"),
        ({"groups": PATIENTS[1:]}, "labels has 36 rows, groups has 35 rows"),
        ({"groups": GRADES}, 'class "Low" has 1 patient.* Lower outer_folds'),
        ({"labels": _with(NAMES, 5, "Meduim")}, 'labels, row 5: .*Did you mean "Medium"'),
        ({"labels": pl.Series(_with(NAMES, 5, None))}, "no value in row 5"),
        ({"labels": GRADES + 1}, "only if they count from 0"),
        ({"labels": np.eye(3)[GRADES]}, r"shape \(36, 3\)"),
        ({"classes": set(CLASSES)}, "a set has no order"),
        ({"labels": RANKED, "classes": np.unique(NAMES)}, "categories run Low, Medium, High"),
        ({"labels": pl.Series(NAMES, dtype=pl.Enum(CLASSES)), "classes": sorted(CLASSES)}, "alph"),
        ({"samples": ["a"] * 36}, 'sample "a" is also in row 0'),
        ({"features": VECTORS.T}, "features has 4 rows"),
        ({"features": VECTORS[:, 0]}, r"row 0 has the shape \(\)"),
        ({"features": _with(VECTORS, 7, [0, 1, np.nan, 2])}, "NaN or infinity in row 7"),
        ({"features": _with(VECTORS, 7, [0, 1, None, 2])}, "NaN or infinity in row 7"),
        ({"features": np.ma.masked_greater(VECTORS, 2)}, "NaN or infinity in rows"),
        ({"features": _with(VECTORS, 7, [0, 1])}, "4 values, but not in row 7"),
        ({"features": _with(VECTORS, 7, np.zeros((0, 4)))}, r"row 7 has the shape \(0, 4\)"),
        ({"features": pd.DataFrame(VECTORS).assign(id=NAMES)}, '"id" must be numeric'),
        ({"features": FRAME, "labels": FRAME["grade"]}, '"grade", which is also `labels`'),
        ({"features": FRAME, "labels": pd.Series(NAMES)[::-1]}, "index in another order"),
        ({"features": {"selector": VECTORS}}, "kept for a procedure"),
        ({"features": bench.Candidate(VECTORS, head="corral")}, 'Did you mean "coral"'),
        ({"features": bench.Candidate(VECTORS, head="coral"), "nominal": True}, "needs ordered"),
        ({"features": bench.Candidate(VECTORS, pooling="attention")}, "needs tiles"),
        ({"holdout": "site"}, "needs each sample's site"),
        ({"level": 95}, "level"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(bench.BenchError, match=message):
        evaluate(**arguments)


def test_a_leaking_split_is_stopped_by_the_audit(monkeypatch):
    draw = evaluating.draw_splits
    monkeypatch.setattr(
        evaluating, "draw_splits", lambda *a: Splits(np.roll(draw(*a).roles, 1, -1))
    )
    with pytest.raises(bench.BenchError, match="the audit failed, patient"):
        evaluate()


def test_sites_are_held_out_partial_labels_are_not_scored_and_copies_are_flagged():
    sites, features = PATIENTS // 6, _with(VECTORS, 35, VECTORS[0])
    candidate = bench.Candidate(features, labels="partial", grid={"C": np.logspace(0, 1, 2)})
    with pytest.warns(UserWarning, match="00, 35 repeat the features of another group"):
        result = evaluate(candidate, _with(NAMES, 1, "Low|Medium"), sites=sites, holdout="site")
    own = result.predictions.filter(name="candidate")
    assert own["row"].to_list() == [0, *range(2, 36)]
    assert len(set(zip(own["fold"], sites[own["row"]], strict=True))) == own["fold"].n_unique() == 3


def test_a_stale_board_warns(evaluated):
    evaluated.edit("labels.csv", "s.00,p0,G1", "s.00,p0,G2")
    with pytest.warns(UserWarning, match="out of date.*labels.csv"):
        assert len(bench.leaderboard(evaluated.folder / "strong")) == 4
