import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, cohen_kappa_score

from bench.board.entrants import Entrant
from bench.board.resampling import Resampler
from bench.board.site_scores import SiteScorer
from bench.board.summaries import summarise
from bench.spec.params import Params
from tests.support import Shell

# One patient, with two samples, for each digit.
SITES = {"North": "012" * 10, "South": "012" * 8, "No G3": "01" * 10, "Only G1": "0" * 6, "T": "02"}


def qwk(labels, predicted):
    return cohen_kappa_score(labels, predicted, labels=[0, 1, 2], weights="quadratic")


@pytest.fixture(scope="module")
def by_site(tmp_path_factory):
    shell, random = Shell(tmp_path_factory.mktemp("sites")), np.random.default_rng(0)
    (shell.folder / "strong").mkdir()
    lines = ["sample,patient,label,site"]
    for site, grades in SITES.items():
        for n, grade in enumerate(map(int, grades)):
            vector = random.normal(0.6 * grade, 1, 6)
            for spelling in (site, site.lower()):
                np.save(shell.folder / f"strong/s{len(lines)}.npy", random.normal(vector, 0.2))
                lines.append(f"s{len(lines)},{site}{n},G{grade + 1},{spelling}")
    (shell.folder / "labels.csv").write_text("\n".join(lines))
    shell.bench("init", ".", "--table", "labels.csv", "--classes", "G1,G2,G3")
    shell.edit("params.yaml", "holdout: patient", "holdout: site")
    shell.bench("submit", shell.candidate("a"))
    return shell


def test_site_scores_intervals_and_gaps_follow_from_the_predictions(by_site):
    stored = pl.DataFrame(
        by_site.query(
            "SELECT lower(site) AS site, p.label, predicted FROM predictions p "
            "JOIN manifest USING (sample) WHERE name = 'a' ORDER BY p.patient"
        )
    )
    pairs = {s: stored.filter(site=s.lower())["label", "predicted"].to_numpy() for s in SITES}
    rows = {(r["site"], r["metric"]): r for r in by_site.rows("show", "a", "--section", "sites")}
    for site, grades in SITES.items():
        row = rows[site, "accuracy"]
        assert (row["patients"], row["samples"]) == (len(grades), 2 * len(grades))
        assert row["value"] == pytest.approx(accuracy_score(*pairs[site].T))
    assert (rows["Only G1", "qwk"]["value"], rows["Only G1", "qwk"]["reason"]) == (
        None,
        "has only G1",
    )
    assert (rows["T", "qwk"]["low"], rows["T", "qwk"]["reason"]) == (None, "too few patients")

    patients, north = pairs["North"].reshape(30, 2, 2), rows["North", "qwk"]
    draws = np.random.default_rng(1).integers(30, size=(600, 30))
    bounds = np.quantile([qwk(*patients[d].reshape(-1, 2).T) for d in draws], [0.025, 0.975])
    assert [north["low"], north["high"]] == pytest.approx(bounds, abs=0.05)

    large = {site: qwk(*pairs[site].T) for site in ("North", "South", "No G3")}
    compared = {s: row["value"] for (s, m), row in rows.items() if m == "qwk" and row["in_gap"]}
    assert compared == pytest.approx(large)
    sites, _, folds = by_site.rows("show", "a", "--section", "gaps")
    assert sites["gap"] == folds["gap"] == pytest.approx(np.ptp(list(large.values())))
    assert (sites["best"], sites["worst"]) == (max(large, key=large.get), min(large, key=large.get))


def test_the_board_says_what_ran_and_verifies(by_site):
    text = " ".join(by_site.bench("leaderboard").stdout.split())
    assert "1×4×3 nested folds, sites held out" in text
    assert "resample patients, not sites" in text and "its best site" in text
    shown = by_site.bench("show", "a").stdout
    assert "Only G1 + T" in shown and max(map(len, shown.splitlines())) <= 80
    folds = by_site.rows("show", "ensemble", "--section", "folds")
    assert [row["choice"] for row in folds] == ["1 member"] * 4
    assert {row["status"] for row in by_site.rows("verify")} == {"pass"}


def test_scores_that_need_an_absent_class_are_null():
    labels, predicted = [0, 1, 2, 2, 0, 1, 0, 0], [0, 1, 2, 1, 0, 2, 0, 1]
    ids, folds = list("abcdefgh"), [0, 0, 0, 0, 1, 1, 2, 2]
    samples = pl.DataFrame(
        {"sample": ids, "patient": ids, "component": ids, "label": labels, "site": list("xxxxyyzz")}
    )
    chances = (0.1 + 0.7 * np.eye(3)[predicted]).tolist()
    predictions = samples.select("sample", "label").with_columns(
        pl.DataFrame({"fold": folds, "predicted": predicted, "probabilities": chances}),
        calibrated=pl.Series(chances),
        repeat=pl.lit(0, pl.Int64),
        temperature=1.0,
    )
    choices = pl.DataFrame({"repeat": 0, "fold": range(3), "choice": "c", "inner_score": np.nan})
    params = Params(cohort={"table": "t", "classes": "a,b,c", "nominal": True})
    resampler = Resampler(samples, params.statistics, None, 1)
    tables = summarise(
        Entrant("e", "candidate", predictions, choices.cast({"repeat": pl.Int64}), {}, []),
        resampler.by_weight("e", predictions),
        resampler,
        SiteScorer(samples, params),
        params,
    )
    expected = [pytest.approx(balanced_accuracy_score(labels[:4], predicted[:4])), None, None]
    assert [row["test_score"] for row in tables["folds"]] == expected
    assert [row["value"] for row in tables["sites"][:3]] == expected
    assert [row["reason"] for row in tables["folds"]] == [None, "has no c", "has no b, c"]
    counts = {row["metric"]: row["count"] for row in tables["spread"] if row["across"] == "folds"}
    assert [counts[m] for m in ("macro_precision", "macro_f1", "kappa", "accuracy")] == [1, 1, 2, 3]
    assert all(row["reason"] and "gap" not in row for row in tables["gaps"])
    assert "nan" not in repr(tables).replace("provenance", "")
