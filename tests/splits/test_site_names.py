import polars as pl
import pytest

from bench.splits.sites import site_names


def named(*sites):
    return site_names(pl.DataFrame({"site": sites}))


@pytest.mark.parametrize(
    "spellings",
    [
        ("St. Mary", "st mary"),
        ("01", "1", "1.0"),
        ("Zürich", "Zurich"),
        ("Site_A", "site-a", "Site A"),
    ],
)
def test_spellings_of_one_site_are_one_site(spellings):
    assert named(*spellings).n_unique() == 1


def test_different_sites_stay_apart_and_placeholders_are_none():
    assert named("1-2", "12", "A1", "A10", "東京", "大阪").n_unique() == 6
    assert named("n.a.", "N/A", "?", "#REF!", "Unknown").is_null().all()
