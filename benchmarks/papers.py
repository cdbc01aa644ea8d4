"""The experiments of three papers, with each claim beside our figure: python -m benchmarks.papers [FRACTION]

FRACTION scales the number of simulated participants.
"""

import sys
import time

from benchmarks import papers_adopy, papers_generalisation, papers_thesis

PAPERS = {"papers_thesis": papers_thesis, "papers_adopy": papers_adopy, "papers_generalisation": papers_generalisation}


def main(participant_fraction=1.0, arguments_by_paper=None):
    """Run every paper. `arguments_by_paper` has further keyword arguments for each one's `main`, by module name."""
    start = time.perf_counter()
    for name, paper in PAPERS.items():
        paper.main(participant_fraction, **(arguments_by_paper or {}).get(name, {}))
    print(f"\nThe rerun took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
