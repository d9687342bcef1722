import pytest
import xlsxwriter

from bench.cohort.own_table import table_rows
from bench.cohort.rows import Row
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
        (CLEAN.replace("007", '"').replace("1e5", '"'), BenchError, "row 2: a quote is not closed"),
        ('path,patient,label,notes\na,p,G1,"5 mm\nb,q,G2', BenchError, "row 2: a quote is not"),
        ("path,patient,label\n", BenchError, "no rows"),
        ("", SettingsError, "empty"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, content, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path, content)


def test_valid_utf8_is_never_taken_for_windows_text(tmp_path):
    assert read(tmp_path, "sample,patient,label\ns,p,≥81\n")[0].label == "≥81"


def test_a_workbook_is_read_from_its_one_visible_table(tmp_path):
    def workbook(hide):
        with xlsxwriter.Workbook(tmp_path / "labels.xlsx") as book:
            book.add_worksheet("About").write(0, 0, "Notes")
            for name, label in (("Old", 1), ("New", 2)):
                sheet = book.add_worksheet(name)
                sheet.write_row(1, 0, ["sample", "patient", "label"])
                sheet.write_row(2, 0, ["007", 12, label])
            if hide:
                book.get_worksheet_by_name("Old").hide()
        return table_rows(tmp_path / "labels.xlsx", Cohort(table="t", classes=["1", "2"]))

    assert workbook(hide=True) == [Row("labels.xlsx, row 3", "007", patient="12", label="2")]
    with pytest.raises(BenchError, match="sheets Old, New"):
        workbook(hide=False)
