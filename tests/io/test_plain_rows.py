"""The quick parser gives exactly what Python's does, or leaves the text alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuroev
from neuroev import InputError
from neuroev.io.formats.text.plain_rows import parse_plain
from neuroev.io.formats.text.rows import RowFormat

WHOLE = st.from_regex(r"-?[0-9]{1,18}", fullmatch=True)
DECIMAL = st.from_regex(r"-?[0-9]{1,6}(\.[0-9]{0,9})?", fullmatch=True)
SMALL = st.integers(-32767, 32767).map(str)


@pytest.mark.parametrize(("times", "number"), [(WHOLE, int), (DECIMAL, float)])
@given(data=st.data(), joint=st.sampled_from([",", ", ", ";", "\t", " ", "  "]), places=st.permutations(range(5)))
def test_plain_rows_give_the_nearest_numbers(times, number, data, joint, places):
    rows = data.draw(st.lists(st.tuples(times, SMALL, SMALL, SMALL, st.just("a-1.b")), min_size=1, max_size=4))
    text = "".join(joint.join(row[places.index(i)] for i in range(5)) + "\n" for row in rows)
    t, *others = parse_plain(text, RowFormat(joint.strip(" ") or None, tuple(places[:4]), None))
    assert t.tolist() == [number(row[0]) for row in rows]
    assert [column.tolist() for column in others] == [[int(row[i]) for row in rows] for i in (1, 2, 3)]


@pytest.mark.parametrize(
    "row",
    [
        *["", "1,2,3", "1,2,3,", "1,,3,1", "-,2,3,1", "1 0,2,3,1", "1.2.3,2,3,1", "1e3,2,3,1", "1,2.5,3,1"],
        *["1,32768,3,1", "9" * 19 + ",2,3,1", "1700000000.1234567,2,3,1", '1,2,3,1,"a', "1,2,3,1x"],
    ],
)
def test_any_other_row_is_left_to_numpy(row):
    assert parse_plain(f"0,2,3,1\n{row}\n5,2,3,1\n", RowFormat(",", (0, 1, 2, 3), None)) is None


def test_lines_are_counted_through_plain_blocks(tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y,p\n" + "1000,2,3,1\n" * 100_000 + "1000,two,3,1\n")
    with pytest.raises(InputError, match="line 100,002 "):
        neuroev.read(tmp_path / "a.csv")
