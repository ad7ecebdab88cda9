from xml.etree import ElementTree

import pytest

from neuroev.report.drawing import svg


@pytest.mark.parametrize(
    ("limits", "labels"), [((0.009, 110), {"0.01", "0.1", "1", "10", "100"}), ((1.9, 4.1), {"2", "3", "4"})]
)
def test_a_log_axis_shows_plain_numbers(limits, labels):
    chart = ElementTree.fromstring(svg(lambda axes: axes.set(xscale="log", xlim=limits, yticks=[])))
    assert {text.text for text in chart.findall(".//{*}text")} == labels
