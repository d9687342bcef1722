import pytest

from bench.cohort.results_table import read_results
from bench.spec.errors import BenchError, SettingsError


def read(tmp_path, cells, response="score", factors=("model",)):
    table = tmp_path / "runs.csv"
    table.write_text("Runs\n\nModel;Score\n" + "".join(f"m;{c}\n" for c in cells), "utf-8")
    return read_results(table, response, factors)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0,85", "1,234", "−2,5E-1", "3"], [0.85, 1.234, -0.25, 3]),
        (["1,234", "987.5", "1,234.5"], [1234, 987.5, 1234.5]),
        (["1.234", "1.234,5", "1\u00a0234,5"], [1234, 1234.5, 1234.5]),
        (["1.234", "2"], [1.234, 2]),
        (["85%", "90,5 %"], [0.85, 0.905]),
    ],
)
def test_numbers_are_read_as_their_column_writes_them(tmp_path, cells, values):
    results = read(tmp_path, cells)
    assert (results.response, results.rows[0]) == (values, 4)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "", ""], 'rows 5, 6: "score" is empty'),
        (
            ["NaN", "1", "inf", "failed", "10²"],
            'rows 4, 6, 7, 8: "score" holds "NaN", which is not',
        ),
        (["1,234", "2"], 'row 4: "score" holds "1,234", which may be 1.234 or 1234'),
        (["85%", "85"], 'row 5: "score" holds "85", but other rows hold percentages'),
        ([], "no rows below the header"),
    ],
)
def test_no_row_is_dropped_or_guessed(tmp_path, cells, message):
    with pytest.raises(BenchError, match=message):
        read(tmp_path, cells)


def test_wrong_columns_are_named(tmp_path):
    with pytest.raises(SettingsError, match=r'no column "scor" .* Did you mean "Score"\?$'):
        read(tmp_path, ["1"], response="scor")
    with pytest.raises(SettingsError, match='"score" is named twice'):
        read(tmp_path, ["1"], factors=["Score"])
