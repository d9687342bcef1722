import json
import re

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.stats.contingency import association as cramers_v
from scipy.stats.contingency import crosstab

from bench.spec.errors import BenchError
from bench.splits.confounding import site_checks
from bench.splits.table_audit import audit_table
from bench.stats.association import association
from tests.support import SHARED, Shell, needs_real_data, noise_image

TABLE = "sample,patient\n001,A\n002,a \n3,B\n4,C\n5,D\n"


def audited(folder, table, files=None, **headers):
    for name, text in {"table.csv": table, **(files or {})}.items():
        (folder / name).write_text(text)
    paths = [folder / name for name in files or ()]
    return {each.check: each for each in audit_table(folder / "table.csv", paths, headers, folder)}


def failed(checks):
    return {name for name, check in checks.items() if check.status == "fail"}


@pytest.mark.parametrize(
    "files",
    [
        {"s.csv": ",train,val,test\n0,1,4.0,2.0\n1,3,,\n2,5,,\n"},
        {
            "s.csv": ",train,val,test\n001,True,False,False\n3,True,False,False\n"
            "5,True,False,False\n4,False,True,False\n002,False,False,True\n"
        },
        {"s.csv": "id;Split\n001;Training\n3;train\n5;train\n4;valid\n002;TEST\n"},
        {"s.csv": "id,fold,split\n001,0,train\n002,0,test\n001,1,train\n002,1,test\n"},
        {"train_70.csv": "001\n3\n", "val_10.csv": "4\n", "test_20.csv": "002\n"},
        {"s.csv": "idx,slide,split\n1,001,train\n2,3,train\n3,002,test\n4,4,test\n"},
        {"train.csv": "index,slide\n1,001\n2,3\n", "test.csv": "index,slide\n3,002\n"},
        {"s.csv": "id,fold\n001,0\n3,1\n002,-1\n"},
        {"train.txt": "001.svs\n3.svs\n", "Test.csv": "x,name\n0,slides/002.svs\n"},
        {"a_train.csv": "tile,y\n001_x0.png,9\n", "a_test.csv": "tile,y\n002_x0.png,9\n"},
    ],
)
def test_each_format_shows_the_patient_that_crosses(tmp_path, files):
    checks = audited(tmp_path, TABLE, files)
    assert failed(checks) == {"patient", "test_patients"}
    assert checks["patient"].count == 1 and '1 in train and test: "A"' in checks["patient"].detail


def test_folds_are_separate_splits(tmp_path):
    table = "patient,fold_0,fold_1\nA,train,test\nA,train,test\nB,test,train\nC,val,\n"
    checks = audited(tmp_path, table)
    assert not failed(checks) and checks["splits"].count == 2
    leak = audited(tmp_path, table + "B,test,val\n")["patient"]
    assert leak.detail == 'fold_1, 1 in train and val: "B"'
    files = {"0.csv": "train,test\n3,4\n", "1.csv": "train,test\n4,3\n"}
    assert not failed(audited(tmp_path, TABLE, files))
    assert audited(tmp_path, "patient,fold\nA,0\nA,1\nB,2\n")["patient"].count == 1


def test_what_cannot_be_vouched_for_fails(tmp_path):
    unknown = audited(tmp_path, TABLE, {"s.csv": "train,test\n3,4\n9,5_b\n"})
    assert failed(unknown) == {"unknown_ids"} and unknown["unknown_ids"].detail.endswith("5_b, 9")
    rivals = audited(tmp_path, "sample,patient\n07,A\n7,B\n8,C\n", {"s.csv": "train,test\n8,7.0\n"})
    assert failed(rivals) == {"unknown_ids"}
    nobody = audited(tmp_path, "sample,split\na,train\nb,test\n")
    assert failed(nobody) == {"patient"} and "cannot vouch" in nobody["patient"].detail
    assert failed(audited(tmp_path, "patient,split\nA,train\n,test\n")) == {"missing_patients"}
    assert failed(audited(tmp_path, "patient,split\nA,train\nB,train\n")) == {"splits"}
    with pytest.raises(BenchError, match='row 3: split "tset"'):
        audited(tmp_path, "patient,split\nA,train\nB,tset\n")


def test_the_same_pixels_under_two_patients_cross(tmp_path):
    for seed, name in enumerate(("a.png", "b.png")):
        noise_image(tmp_path / name, seed)
    Image.open(tmp_path / "a.png").save(tmp_path / "c.bmp")
    table = "path,patient,split\na.png,A,train\nb.png,B,test\nc.bmp,C,{}\n"
    assert failed(within := audited(tmp_path, table.format("train"))) == set()
    assert within["duplicates"].status == "warn"
    across = audited(tmp_path, table.format("test"))
    assert failed(across) == {"pixels"} and "a.png = c.bmp" in across["pixels"].detail
    assert failed(audited(tmp_path, table.format("train") + "gone.png,D,test\n")) == {"images"}


def test_the_association_is_cramers_v_and_counts_patients_not_samples():
    random = np.random.default_rng(0)
    sites, labels = random.integers(3, size=(2, 60))
    strength, p = association(sites, labels, np.arange(60), 0)
    assert strength == pytest.approx(cramers_v(crosstab(sites, labels).count))
    many = [np.repeat(each, 30) for each in (sites, labels, np.arange(60))]
    assert association(*many, 0) == pytest.approx((strength, p), abs=0.01)


@pytest.mark.parametrize(("related", "status", "score"), [(True, "warn", 1), (False, "pass", 0.5)])
def test_site_warns_only_where_it_predicts_the_label(related, status, score):
    sites, labels = np.random.default_rng(0).integers(2, size=(2, 200))
    patients = {"component": [f"p{at}" for at in range(200)], "site": [f"s{s}" for s in sites]}
    samples = pl.concat([pl.DataFrame(patients | {"label": sites if related else labels})] * 20)
    label, baseline = site_checks(samples, ordered=True)
    assert label.status == baseline.status == status
    assert float(re.findall(r"accuracy (\S+)", baseline.detail)[0]) == pytest.approx(
        score, abs=0.07
    )


@needs_real_data
def test_published_splits():
    def rows(*arguments, status):
        done = Shell(SHARED / "splits").bench("audit", *arguments, "--format=json", status=status)
        return {row["check"]: row for row in json.loads(done.stdout)}

    bracs = "--table=bracs/BRACS.xlsx", "--column=patient=Patient Id"
    assert rows(*bracs, "--column=split=Set", status=1)["patient"]["detail"].endswith('val: "67"')
    table = pl.read_excel(SHARED / "splits/bracs/BRACS.xlsx")
    patient = dict(table.select("WSI Filename", pl.col("Patient Id").cast(str)).rows())
    ragged = pl.read_csv(SHARED / "splits/bracs/splits_0.csv")
    train, test = ({patient[s] for s in ragged[r].drop_nulls()} for r in ("train", "test"))
    for name in ("splits_0.csv", "splits_0_bool.csv"):
        options = "--column=sample=WSI Filename", "--splits", f"bracs/{name}"
        seen = rows(*bracs, *options, status=1)["test_patients"]
        assert seen["count"] == 36 and set(re.findall('"(.+?)"', seen["detail"])) == train & test
    workbook = "--column=sample=WSI Filename", "--column=split=Set", "--splits=bracs/BRACS.xlsx"
    assert rows(*bracs, *workbook, status=1)["patient"]["count"] == 1
    columns = "--column=patient=patient_id", "--column=sample=slide_id"
    files = "--splits", "sicapv2/Train.xlsx", "sicapv2/Test.xlsx"
    sicap = rows("--table=sicapv2/wsi_labels.xlsx", *columns, *files, status=0)
    assert {row["status"] for row in sicap.values()} == {"pass"}


@needs_real_data
def test_kirc_warns_about_site(tmp_path):
    table = pl.read_csv(SHARED / "kirc/labels.csv")
    table = table.with_columns(fold=pl.col("case_id").rank("dense") % 5)
    headers = {"patient": "case_id", "site": "tissue_source_site", "label": "histological_grade"}
    checks = audited(tmp_path, table.write_csv(), **headers)
    assert checks["site_label"].status == "warn" and not failed(checks)


def test_ids_that_could_be_read_two_ways_need_the_tables_header(tmp_path):
    table = "sample,patient\n" + "".join(f"{n + 1},{n % 4 + 1}\n" for n in range(12))
    rows = "1,train\n2,train\n3,train\n4,test\n"
    assert (
        "9 train, 3 test"
        in audited(tmp_path, table, {"s.csv": "patient,split\n" + rows})["splits"].detail
    )
    with pytest.raises(BenchError, match="samples or of patients"):
        audited(tmp_path, table, {"s.csv": "id,split\n" + rows})
    with pytest.raises(BenchError, match="could hold the ids"):
        audited(tmp_path, table, {"s.csv": "a,b,split\n5,7,train\n6,8,test\n"})


def test_repeats_of_a_long_table_are_splits_of_their_own(tmp_path):
    rows = [
        f"{n},p{n},{repeat},{fold},{'test' if (n >> repeat) % 2 == fold else 'train'}"
        for n, repeat, fold in np.ndindex(4, 2, 2)
    ]
    assert not failed(audited(tmp_path, "\n".join(["sample,patient,repeat,fold,split", *rows])))


def test_training_meets_validation_whatever_else_their_files_are_called(tmp_path):
    files = {"train_labels.csv": "001\n", "val_set.csv": "002\n", "test.csv": "4\n"}
    assert failed(audited(tmp_path, TABLE, files)) == {"patient"}
