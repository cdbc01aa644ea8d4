"""Print every measured figure in the docs as Markdown: python -m benchmarks

This takes some hours on two cores, which should be otherwise idle. Each benchmark also runs alone, as
python -m benchmarks.NAME.
"""

import argparse
import subprocess
import sys

BENCHMARKS = (
    "commands",
    "cohort",
    "engine",
    "server",
    "look_ahead",
    "posterior_means",
    "d_optimal",
    "precision",
    "narrow_panels",
    "live",
    "changes",
    "checks",
    "chance",
    "population",
    "comparisons",
    "power",
    "mcmc",
    "papers",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has benchmarks/requirements.txt installed")
    parser.add_argument("--questplus-examples", metavar="DIRECTORY", help="see benchmarks/questplus_examples.py")
    parser.add_argument("--smoke", action="store_true", help="only check that each benchmark runs, at a tiny size")
    options = parser.parse_args()
    if options.smoke:
        from benchmarks.smoke import run_smoke_test

        run_smoke_test()
        return
    runs = [[name] for name in BENCHMARKS]
    for name in ("peers", "questplus_examples"):
        if argument := getattr(options, name):
            runs.insert(0, [name, argument])
        else:
            print(f"Skipping {name}, which needs --{name.replace('_', '-')}.", flush=True)
    for name, *arguments in runs:
        print(f"\n## {name}", flush=True)
        # Separate processes, so that no benchmark warms another's caches.
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


if __name__ == "__main__":
    main()
