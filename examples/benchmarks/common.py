"""What the benchmarks share."""

import os
import time
from pathlib import Path

DATA = Path(os.environ.get("SYMEQ_DATA", Path(__file__).parents[3] / "shared" / "data"))


def timed(function, *arguments, repeats=1, **options):
    """The shortest time in seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def print_table(header, rows):
    """As Markdown, ready for docs/figures."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
