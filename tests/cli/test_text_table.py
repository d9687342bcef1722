from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from bench.cli.text_table import text_table

CELLS = st.lists(st.text("ab -é病\n", max_size=60), min_size=3, max_size=3)


def test_numbers_align_right_and_the_widest_column_wraps():
    rows = [["1", "a long name", "病理"], ["10", "unbreakable", ""]]
    assert text_table(["n", "name", "site"], rows, [True, False, False], 18) == (
        [" n  name      site"],
        [" 1  a long    病理", "    name          ", "10  unbreaka      ", "    ble           "],
    )


@given(st.lists(CELLS, max_size=4), st.integers(10, 200))
def test_every_line_fits_and_no_character_is_lost(rows, room):
    header, body = text_table(["a", "b", "c"], rows, [False, True, False], room)
    [width] = set(map(cell_len, header + body))
    assert width <= room
    assert "\n" not in "".join(body)
    shown, given = ("".join("".join(each).split()) for each in (body, map("".join, rows)))
    assert sorted(shown) == sorted(given)
