import pytest

from bench.splits.ids import Ids


@pytest.mark.parametrize(
    ("sample", "listed"),
    [
        ("007", "7"),
        ("007", "7.0"),
        ("007", "7.000000000000000000e+00"),
        ("000", "0"),
        ("slides/a.1.webp", "a.1"),
        ("a.jp2", "A.safetensors"),
    ],
)
def test_a_split_file_may_spell_an_id_as_its_tool_did(sample, listed):
    known, way = Ids([(sample, None, "p"), ("70", None, "q"), ("a.2", None, "r")]).fit([listed])
    assert (known, way.meaning, way.samples_of(listed)) == (1, "samples", [sample])
