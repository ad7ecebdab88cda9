"""Tables of text: CSV, TSV and columns separated by spaces.

`csv.Sniffer` finds the dialect and `np.loadtxt` parses. What is ours is which row is the header, and which column
is which.
"""

from neuroev.io.formats.text.reading import Reader
from neuroev.io.formats.text.writing import write

__all__ = ["Reader", "write"]
