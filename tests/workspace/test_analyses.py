import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.multitest import multipletests

from bench.cohort.demo.drawing import draw_field
from bench.cohort.demo.plan import plan_cohort
from bench.compute.frames import read_frame
from tests.support import Shell, stages_run


def test_compare_pairs_the_boards_own_numbers(evaluated):
    rows = evaluated.rows(
        "compare", "strong", "weak", "selector", "--metric", "qwk", "--metric", "nll"
    )
    assert [(row["a"], row["b"]) for row in rows[:3]] == [
        ("strong", "weak"),
        ("strong", "selector"),
        ("weak", "selector"),
    ]
    for metric, family in (("qwk", rows[:3]), ("nll", rows[3:])):
        board, adjusted = (
            evaluated.board("--metric", metric),
            multipletests([r["p"] for r in family], method="holm")[1],
        )
        assert [row["p_holm"] for row in family] == pytest.approx(adjusted.tolist())
        assert family[0]["difference"] == pytest.approx(
            board["strong"]["value"] - board["weak"]["value"]
        )
    assert rows[0]["p"] < 0.01 and 0 < rows[0]["low"] < rows[0]["difference"] < rows[0]["high"]
    # The selector always chose `strong`, so only unpaired resampling could give this any width.
    assert (rows[1]["low"], rows[1]["high"], rows[1]["p"]) == (0, 0, 1)

    assert "statistics.comparisons" in evaluated.bench("compare", "weak", status=2).stderr
    evaluated.edit("params.yaml", "level: 0.95", "level: 0.95\n  comparisons: [[weak, strong]]")
    [declared] = evaluated.rows("compare")
    assert (declared["difference"], declared["p_holm"]) == (-rows[0]["difference"], rows[0]["p"])


def test_patient_weights_and_the_spread_equal_scikit_learn(evaluated):
    evaluated.edit("labels.csv", ",p1,", ",p0,")
    evaluated.edit("labels.csv", ",p2,", ",p0,")
    evaluated.repro()
    table = pl.DataFrame(evaluated.query("FROM predictions WHERE name = 'weak'"))
    table = table.with_columns(share=1 / pl.len().over("repeat", "patient"), one=1)

    def qwks(weight, *keys):
        return [
            cohen_kappa_score(
                p["label"], p["predicted"], weights="quadratic", sample_weight=p[weight]
            )
            for p in table.sort("repeat", "fold").partition_by(*keys)
        ]

    weighted = evaluated.board("--weight", "patient")["weak"]["value"]
    assert weighted == pytest.approx(np.mean(qwks("share", "repeat")))
    assert weighted != pytest.approx(evaluated.board()["weak"]["value"])
    assert evaluated.rows("show", "weak", "--weight", "patient")[0]["value"] == weighted
    folds, repeats = evaluated.rows("show", "weak", "--section", "spread")[:2]
    by_fold = qwks("one", "repeat", "fold")
    assert (folds["min"], folds["sd"]) == pytest.approx((min(by_fold), np.std(by_fold, ddof=1)))
    assert repeats["max"] == pytest.approx(max(qwks("one", "repeat")))
    listed = evaluated.rows("show", "weak", "--section", "folds")
    assert [row["test_score"] for row in listed] == pytest.approx(by_fold)
    assert [row["selected"] for row in evaluated.board().values()] == [None, None, 15, 0]


def rewrite(shell, name, change):
    file = shell.folder / name
    content = file.read_bytes()
    with file.open("wb") as stored:
        metadata = {"provenance": pl.read_parquet_metadata(content)["provenance"]}
        change(pl.read_parquet(content)).write_parquet(stored, metadata=metadata)


BRIER = "--metric", "brier"
OUTER = "leaderboard/predictions/weak/predictions.parquet"


@pytest.mark.parametrize(
    ("file", "change", "failing"),
    [
        (OUTER, lambda t: t, set()),
        (OUTER, lambda t: t.with_columns(predicted="label"), {"models", "board"}),
        (OUTER, lambda t: t[1:], {"coverage", "board"}),
        (OUTER, lambda t: t.with_columns(calibrated="probabilities"), {"calibration", "board"}),
        (
            OUTER.replace("weak/", "weak/inner_"),
            lambda t: t.with_columns(predicted="label"),
            {"inner_scores"},
        ),
        (
            "leaderboard/procedures/predictions.parquet",
            lambda t: t.with_columns(predicted="label"),
            {"board"},
        ),
    ],
)
def test_verify_finds_what_was_changed(evaluated, file, change, failing):
    rewrite(evaluated, file, change)
    report = evaluated.bench("verify", "--format", "csv", status=int(bool(failing))).stdout
    assert {line.split(",")[0] for line in report.splitlines() if ",fail," in line} == failing


def test_imported_features_cannot_be_perturbed(evaluated):
    registry = (evaluated.folder / "leaderboard/registry.json").read_bytes()
    procedures = ["robustness", "selector"], ["robustness", "ensemble"]
    for command in (["robustness", "weak"], ["explain", "weak"], *procedures):
        assert "has imported features" in evaluated.bench(*command, status=2).stderr
    assert (evaluated.folder / "leaderboard/registry.json").read_bytes() == registry
    error = evaluated.bench(
        "submit", evaluated.candidate("a", extra="pooling: gated-attention"), status=1
    ).stderr
    assert "gated-attention needs tiles" in error


@pytest.fixture(scope="module")
def stained(tmp_path_factory):
    """Part of the demo at half size, with H-DAB on the whole field and attention over its tiles."""
    shell = Shell(tmp_path_factory.mktemp("stained"))
    (shell.folder / "images").mkdir()
    for picture in plan_cohort(0)[:80]:
        draw_field(picture).reduce(2).save(shell.folder / "images" / picture.name)
    shell.bench("init", ".", "--recipe", "tp53", "--root", "images", "--pool", "none")
    shell.edit("params.yaml", "repeats: 3", "repeats: 2")
    common = "encoder: hdab\nhead: coral\ngrid: {C: 1, dropout: 0}\n"
    tiles = "view: {name: whole+tiles, size: 112}\nsolver: {name: adamw, epochs: 60}\n"
    (shell.folder / "whole.yaml").write_text(f"name: whole\n{common}")
    (shell.folder / "tiles.yaml").write_text(
        f"{common}{tiles}matrix: {{pooling: [mean, gated-attention]}}"
    )
    shell.bench("submit", "whole.yaml", "tiles.yaml")
    return shell


def test_robustness_is_paired_cached_and_follows_its_settings(stained):
    rows = {row["perturbation"]: row for row in stained.rows("robustness", "whole")}
    assert len(rows) == 10
    assert rows["none"]["value"] == stained.board()["whole"]["value"] > 0.7
    assert rows["dab-removed"]["high"] < -0.5
    assert abs(rows["dab-plus-25"]["difference"]) < 0.15
    for control in ("tissue-mask-only", "background-only"):
        assert abs(rows[control]["value"]) < 0.1
    assert stages_run(stained.bench("robustness", "whole").stderr) == ["inventory"]
    stained.edit("params.yaml", "statistics:", "robustness: {blur: 9}\nstatistics:")
    assert stained.rows("robustness", "whole")[1]["value"] < rows["blur"]["value"]


def test_the_selectors_robustness_comes_from_its_choices(stained):
    original, *rows = stained.rows("robustness", "selector")
    assert original["value"] == stained.board()["selector"]["value"]
    assert {row["perturbation"]: row["value"] for row in rows}["dab-removed"] < 0.3


def test_the_ensembles_robustness_and_focus_come_from_its_members(stained):
    rows = {row["perturbation"]: row for row in stained.rows("robustness", "ensemble", *BRIER)}
    members = pl.DataFrame(stained.query("FROM selections WHERE procedure = 'ensemble'"))
    assert members["name"].n_unique() > 1
    means, labels = {}, {}
    for _, repeat, fold, name, weight in members.rows():
        table = read_frame(stained.folder / f"leaderboard/robustness/{name}.parquet")
        for row in table.filter(repeat=repeat, fold=fold, perturbation="dab-removed").to_dicts():
            key = repeat, row["sample"]
            means[key] = means.get(key, 0) + weight * np.array(row["probabilities"])
            labels[key] = np.eye(3)[row["label"]]
    brier = np.mean([((means[key] - labels[key]) ** 2).sum() for key in means])
    assert rows["dab-removed"]["value"] == pytest.approx(brier)
    agreement, *_ = stained.rows("robustness", "ensemble", "--section", "focus")
    assert agreement["pairs"] == 9 and agreement["value"] > 0.5


def test_focus_pairs_equal_a_loop_over_them(stained):
    table = read_frame(stained.folder / "leaderboard/predictions/whole/focus_predictions.parquet")
    scored = stained.query("FROM predictions WHERE name = 'whole'")
    folds = {(row["repeat"], row["patient"]): row["fold"] for row in scored}
    images, measured = table.to_dicts(), []
    for a in images:
        assert folds.get((a["repeat"], a["sample"][:6]), 0) == a["fold"]
        for b in images:
            if (a["repeat"], a["sample"][:6]) == (b["repeat"], b["sample"][:6]) and a["sample"] < b[
                "sample"
            ]:
                divergence = jensenshannon(a["probabilities"], b["probabilities"], 2) ** 2
                measured.append(
                    [a["predicted"] == b["predicted"], abs(a["score"] - b["score"]), divergence]
                )
    rows = stained.rows("robustness", "whole", "--section", "focus")
    assert [row["value"] for row in rows] == pytest.approx(np.mean(measured, 0).tolist())
    assert (rows[0]["pairs"], rows[0]["patients"]) == (9, 3)


@pytest.mark.parametrize("name", ["gated-attention", "mean"])
def test_explain_draws_every_scored_field(stained, name):
    rows = {row["metric"]: row["value"] for row in stained.rows("explain", name)}
    assert 0 < rows["attention_in_dab"] < 0.2 and rows["probability_change_without_dab"] > 0.3
    same = rows["attention_in_dab"] == pytest.approx(rows["attention_in_dab_by_chance"])
    assert same == (name == "mean")
    maps = list((stained.folder / "leaderboard/explanations" / name).glob("*.jpg"))
    assert len(maps) == len(stained.query("FROM manifest WHERE status = 'hard'"))
    assert Image.open(maps[0]).height == 224 + 24


def test_explain_needs_one_model_with_tiles(stained):
    assert "no tiles to map" in stained.bench("explain", "whole", status=2).stderr
    for name in ("selector", "ensemble"):
        assert "no one map" in stained.bench("explain", name, status=2).stderr


def test_verify_covers_the_analyses(stained):
    stained.bench("robustness", "whole")
    stained.repro()
    assert {row["status"] for row in stained.rows("verify")} == {"pass"}
    rewrite(
        stained, "leaderboard/robustness/whole.parquet", lambda t: t.with_columns(predicted="label")
    )
    assert "analyses,fail" in stained.bench("verify", "--format", "csv", status=1).stdout
