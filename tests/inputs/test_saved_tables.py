import datetime
import os
import random

import pytest
import xlsxwriter

from bench.cohort.manifest import build_manifest
from bench.cohort.own_table import as_on_disk, new_rows, table_rows
from bench.cohort.prediction_table import read_predictions
from bench.cohort.recipes import recipe_rows
from bench.cohort.results_table import read_results
from bench.cohort.rows import Row
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.splits.ids import Ids
from bench.splits.split_files import read_splits
from bench.splits.table_audit import audit_table
from tests.inputs.forms import (
    EDITS,
    ENCODINGS,
    SEPARATORS,
    save_open_document,
    save_text,
    save_workbook,
)

CLASSES = ["Low grade", "Medium", "High"]
COHORT = Cohort(table="t", classes=CLASSES, bands=["12-20", "21-80", "81+"])
PATIENTS = ["007", "1e5", "NA", "Zoë 3", "12", "P-6"]
PATHS = [f"img/case {n}/é,{n}+.png" for n in range(6)]
LABELS = {"Low grade": [0], "20-30": [0, 1], "Medium": [1], "150+": [2], "35": [1], "12-20": [0]}
SCORES = [0.25, 0.125, 0.5, 0.625, 0.75, 0.375]
ROLES = ["train", "train", "train", "val", "test", "test"]
NAMED = CLASSES * 2


def labels(path):
    manifest = build_manifest(table_rows(path, COHORT), COHORT)
    return [manifest[name].to_list() for name in ("sample", "patient", "allowed", "mpp")]


def predictions(path):
    table = read_predictions(path, CLASSES, {})
    return len(set(table.patients)), *(each.tolist() for each in table[2:])


def new_samples(path):
    rows, _ = new_rows(path, COHORT, score=True)
    return [[getattr(row, name) for row in rows] for name in ("path", "patient")]


def results(path):
    found = read_results(path, "macro_f1", ["model"])
    return found.factors["model"], found.response


def split(path):
    ids = Ids([(each, each, "p") for each in PATHS])
    [found] = read_splits([path], ids, None, ["sample"], "patient")
    return found.members, found.unknown


CHANCES = [[score, 0.875 - score, 0.125] for score in SCORES]
TABLES = {
    labels: (
        {"path": PATHS, "patient": PATIENTS, "label": LABELS, "mpp": SCORES},
        [PATHS, PATIENTS, list(LABELS.values()), SCORES],
    ),
    predictions: (
        {"patient": PATIENTS, "label": NAMED, "predicted": NAMED[::-1]}
        | {f"p_{name}": [row[k] for row in CHANCES] for k, name in enumerate(CLASSES)},
        (6, [0, 1, 2] * 2, [2, 1, 0] * 2, CHANCES),
    ),
    new_samples: ({"path": PATHS, "patient_id": PATIENTS}, [PATHS, PATIENTS]),
    results: ({"model": PATIENTS, "macro_f1": SCORES}, (PATIENTS, SCORES)),
    split: (
        {"sample": PATHS, "split": ROLES},
        ({"train": PATHS[:3], "val": PATHS[3:4], "test": PATHS[4:]}, []),
    ),
}


@pytest.mark.parametrize("read", TABLES)
def test_each_form_alone_and_mixed_with_others_gives_the_right_values(tmp_path, read):
    columns, expected = TABLES[read]
    clean = [list(columns), *(list(map(str, row)) for row in zip(*columns.values(), strict=True))]
    draw = random.Random(0)
    mixtures = [[name for name in EDITS if draw.random() < 0.4] for _ in range(22)]
    for names in [[name] for name in EDITS] + mixtures:
        rows = clean
        for name in names:
            rows = EDITS[name](rows)
        saved = [draw.choice(each) for each in (SEPARATORS, ENCODINGS, ("\n", "\r\n", "\r"))]
        saved += [draw.random() < 0.3, draw.random() < 0.2]
        file = tmp_path / draw.choice(["table.csv", "table.TXT", "table.xls"])
        assert read(save_text(file, rows, *saved)) == expected, (names, saved)
        assert read(save_workbook(tmp_path / "table.xlsx", rows)) == expected, names


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return tmp_path / "t.csv"

    return write


def test_a_markdown_table_is_a_table(table):
    text = "| model | macro_f1 |\n|:---|---:|\n| a | 0.5 |\n| b | 1 |\n"
    assert results(table(text)) == (["a", "b"], [0.5, 1])


@pytest.mark.parametrize(
    ("read", "text", "causes"),
    [
        (
            labels,
            "path,patient,label\na,b,p,35\nc,,35\nd,p,Meduim",
            ["patient is missing", "Medium"],
        ),
        (new_samples, "path,patient,label\na,b,p,35\nd,p,Meduim", ["Medium"]),
        (predictions, "patient,label,predicted\np,High,High,1\np,Hgih,High", ["Hgih"]),
        (results, "model,macro_f1\na,0,5\nb,failed", ["failed"]),
        (split, f'sample,split\na,b,train\n"{PATHS[0]}",trian', ["trian"]),
        (lambda t: audit_table(t, [], {}, None), "patient,split\na,b,train\nc,trian", ["trian"]),
    ],
)
def test_a_broken_row_hides_no_other_problem(table, read, text, causes):
    with pytest.raises(BenchError) as caught:
        read(table(text))
    for problem, cause in zip(
        caught.value.problems, ["row 2: there are more", *causes], strict=True
    ):
        assert cause in problem


def test_a_broken_row_is_never_left_out_silently(table):
    with pytest.raises(BenchError, match="row 3: there are more cells"):
        results(table("model,macro_f1\na,1\nb,0,5\n"))
    with pytest.raises(BenchError, match=r"^t\.csv, row 3: there are more cells"):
        results(table("model,macro_f1,note\na,1,,\nb,0,5,\n"))


@pytest.mark.parametrize(
    ("foot", "models"),
    [
        ("Total,3,1.5", ["mean", "a"]),
        ("a Total,1,1\nGrand Total,3,1.5", ["mean", "a"]),
        ("Average,,0.75\nSD,,0.35", ["mean", "a"]),
        ("mean,3,0.5", ["mean", "a", "mean"]),
        ("loss total,3,0.5", ["mean", "a", "loss total"]),
        ("Total,seed 3,0.5", ["mean", "a", "Total"]),
    ],
)
def test_a_summary_row_is_passed_over_and_a_level_is_not(table, capsys, foot, models):
    assert results(table(f"model,seed,macro_f1\nmean,2,0.5\na,1,1\n{foot}"))[0] == models
    assert ("passed over" in capsys.readouterr().err) == (len(models) == 2)


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (results, "model,macro_f1\na,1\nb,0.5\nMean,0.75", "row 4: this may be a summary"),
        (results, "model,k,macro_f1\ntop,5,0.9\ntop,9,0.7\nmax,,0.8", "row 4: this may be a summ"),
        (labels, "resection,sample,patient,label\nTotal,2,2,90\nDistal,1,1,35", "may be a summary"),
        (labels, "path;patient;label\na;p;1,200", "whole number with no separator"),
        (results, "model;rate;macro_f1\na;0,5;1.234", "may be 1.234 or 1234"),
        (results, "model,macro_f1\n#REF!,1", "formula's error"),
        (labels, "path,patient,label\na,1.23457E+11,35", "cut short"),
        (labels, "path,patient,label,lesion_id,Lesion no.\na,p,35,1,2", "could each be the lesion"),
        (labels, "path,patient,label\na,p,44166", "number of a date"),
        (labels, "p\0a\0t\0h\0,\0", "not plain text"),
        (split, "sample,split\n", "no rows"),
        (predictions, "patient,label,predicted\np,Dec-20,High", "is a date"),
        *(
            (labels, f"path;patient;label\na;p;{date}", "is a date")
            for date in ("Dec-20", "20-Dec", "20. Dez", "déc.-20", "12/20/2026", "12月20日")
        ),
    ],
)
def test_what_could_mean_two_things_is_refused(table, read, text, cause):
    with pytest.raises(BenchError, match=cause):
        read(table(text))


def test_whole_numbers_from_numpy_and_an_end_mark_from_windows_are_read(table):
    zero, two = (f"{number:.18e}" for number in (0, 2))
    found = read_predictions(table(f"patient,label,predicted\np,{zero},{two}\n\x1a"), CLASSES, {})
    assert (found.labels.tolist(), found.predicted.tolist()) == ([0], [2])
    with pytest.raises(BenchError, match="not train, val, test or a fold"):
        split(table(f'sample,fold\n"{PATHS[0]}",1.5e+00'))


def test_new_samples_keep_their_scale_and_lose_their_litter(table):
    file = table("Path,MPP (µm/px),label\na.png,0.5,High\nThumbs.db,,\nb.png,NA,High")
    rows, labelled = new_rows(file, COHORT, score=False)
    assert [(row.path, row.mpp, row.label) for row in rows] == [
        ("a.png", "0.5", None),
        ("b.png", None, None),
    ]
    assert not labelled


def test_an_open_document_is_a_workbook(tmp_path):
    rows = [(1, [("model", 1), ("macro_f1", 1)]), (2, [(0.5, 2)]), (10**6, [(None, 1000)])]
    assert results(save_open_document(tmp_path / "t.ods", rows)) == (["0.5"] * 2, [0.5] * 2)


def test_thousands_points_follow_the_scores_decimal_comma(table):
    assert results(table("model;macro_f1\n2;0,5\n2.000;0,25"))[0] == ["2", "2000"]


@pytest.mark.parametrize("header", ["lesion_id", "LesionID", "Lesion no.", "field.id", "Fields"])
def test_a_column_headed_like_a_relation_joins_samples(table, header):
    file = table(f"sample,patient,label,{header}\na,p,35,7\nb,q,35,7.0\nc,r,35,8")
    manifest = build_manifest(table_rows(file, COHORT), COHORT)
    assert manifest["component"].to_list() == ["p", "p", "r"]


def test_other_optional_columns_go_by_like_headers_too(table):
    header = "sample,patient,label,is_canonical,MPP (µm/px),Site name,lesion_size"
    [row] = table_rows(table(f"{header}\na,p,35,no,0.5,Leeds,3"), COHORT)
    assert (row.canonical, row.mpp, row.site, row.lesion) == ("no", "0.5", "Leeds", None)


def test_the_audit_says_which_shared_ids_it_did_not_check(table):
    file = table("patient,split,lesion_id\np,train,L1\nq,test,L1")
    [check] = [each for each in audit_table(file, [], {}, None) if each.check == "lesion"]
    assert check.status == "warn" and "--column lesion=lesion_id" in check.detail


def test_one_patient_typed_in_several_ways_is_one_component(table):
    file = table("sample,patient,label\na,P-12,35\nb,p–12,35\nc,P-012.,35\nd,P-13,35")
    assert build_manifest(table_rows(file, COHORT), COHORT)["component"].n_unique() == 2


def test_a_workbook_keeps_every_digit(tmp_path):
    values = [1e-12, 0.12345678912345, 3.0]
    rows = [["model", "macro_f1"], *(["a", repr(value)] for value in values)]
    assert results(save_workbook(tmp_path / "t.xlsx", rows))[1] == values


def test_merged_cells_hold_for_each_row_and_a_date_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("C2:F2", "My study")
        sheet.write_row("C3", ["sample", "patient", "label", "lesion"])
        sheet.write_column("C4", ["a", "b", "c"])
        sheet.merge_range("D4:D5", "p")
        sheet.merge_range("E4:E5", "High")
        sheet.merge_range("F5:F6", "L1")
        sheet.write("D6", "q")
        sheet.write("E6", datetime.date(2020, 12, 1), book.add_format({"num_format": "mmm-yy"}))
    rows = table_rows(tmp_path / "t.xlsx", COHORT)
    assert [(row.patient, row.lesion) for row in rows] == [("p", None), ("p", "L1"), ("q", "L1")]
    with pytest.raises(BenchError, match=r"^t\.xlsx, row 6: label .* is a date"):
        build_manifest(rows, COHORT)


def test_a_workbook_cut_short_is_refused(tmp_path):
    file = save_workbook(tmp_path / "t.xlsx", [["model", "macro_f1"]])
    file.write_bytes(file.read_bytes()[:-300])
    with pytest.raises(BenchError, match="cannot be read as a workbook"):
        results(file)


def test_a_path_finds_its_file_as_on_windows_and_macos_but_takes_no_other_rows(tmp_path):
    (tmp_path / "Img").mkdir()
    for name in ("e\u0301.PNG", "A.png"):
        (tmp_path / "Img" / name).touch()
    if (tmp_path / "img").exists():
        pytest.skip("this file system ignores case itself")
    rows = [Row("", path, path) for path in ("img/é.png", "Img/A.png", "Img/a.png", "b.png")]
    found = as_on_disk(rows, tmp_path)
    assert [row.path for row in found] == ["Img/e\u0301.PNG", "Img/A.png", "Img/a.png", "b.png"]
    assert as_on_disk(rows, tmp_path / "a clone without images", found) == found


def test_litter_in_a_table_is_excluded_and_a_garbled_name_is_refused(table):
    rows = table_rows(table("path,patient,label\nx/._a.png,p,\nThumbs.db,,\nx/a.png,p,35"), COHORT)
    assert [bool(row.excluded) for row in rows] == [True, True, False]
    with pytest.raises(BenchError, match="not UTF-8"):
        recipe_rows("ebhi", [os.fsdecode(b"Normal/image/caf\xe9 1.png")])
