"""How much `import symeq` adds to the import of its required dependencies."""

import statistics
import subprocess
import sys

from common import print_table

# The smaller dependencies load on first use, so leaving them out here counts against symeq.
CODE = """
import time
start = time.process_time()
import numba, numpy, scipy, sympy
middle = time.process_time()
import symeq
print(middle - start, time.process_time() - middle)
"""


def main():
    runs = [subprocess.check_output([sys.executable, "-c", CODE], text=True).split() for _ in range(11)]
    dependencies, own = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    print_table(
        ["numba, numpy, scipy, sympy", "symeq on top", "Added"],
        [[f"{dependencies:.3f} s", f"{own:.3f} s", f"{own / dependencies:.0%}"]],
    )


if __name__ == "__main__":
    main()
