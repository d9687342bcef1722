import pytest

from bench.cohort.own_table import table_rows
from bench.spec.errors import BenchError, SettingsError
from bench.spec.params import Cohort

CLEAN = "path,patient,label\na/é 1.png,007,G1\na/2.png,1e5,G2\na/#3.png,NA,G1\n"
EXPECTED = [("a/é 1.png", "007", "G1"), ("a/2.png", "1e5", "G2"), ("a/#3.png", "NA", "G1")]


def read(tmp_path, content, **columns):
    table = tmp_path / "labels.csv"
    table.write_bytes(content if isinstance(content, bytes) else content.encode())
    return table_rows(table, Cohort(table="t", classes=["G1", "G2"], columns=columns))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        "My study, 2026\n\n" + CLEAN + ",,\n\n",
        CLEAN.replace("path,patient,label", " Path , PATIENT,Label ").replace(",G", " , G"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("label\n", "label,notes\n").replace("G2", 'G2,"two lines,\nwith a comma"'),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    assert [(row.sample, row.patient, row.label) for row in read(tmp_path, content)] == EXPECTED


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    rows = read(tmp_path, "Title\n" + CLEAN.replace("G1\na/2", "G1\n\na/2"))
    assert [row.where for row in rows] == [f"labels.csv, row {n}" for n in (3, 5, 6)]


def test_columns_can_have_other_headers(tmp_path):
    [row] = read(
        tmp_path,
        "Case ID,slide,grade\np,s.1,G1\n",
        patient="case_id",
        sample="slide",
        label="grade",
    )
    assert (row.sample, row.path, row.patient, row.label) == ("s.1", None, "p", "G1")


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (CLEAN.replace("patient", "case"), SettingsError, "--column patient=HEADER"),
        (CLEAN.replace("path", "file"), SettingsError, '"path" or "sample"'),
        (CLEAN.replace("label", "label,Label"), BenchError, "two columns"),
        (CLEAN.replace("a/2", "a,2"), BenchError, "row 3: there are more cells"),
        (CLEAN.replace("1e5", '"1e5'), BenchError, "row 3: a quote is not closed"),
        ("path,patient,label\n", BenchError, "no rows"),
        ("", SettingsError, "empty"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, content, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path, content)
