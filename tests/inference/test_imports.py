"""The modules that `ingest` needs start without numpy."""

import subprocess
import sys


def test_light_modules_do_not_import_numpy():
    modules = "hyperparameters", "diagnostics.guessing", "diagnostics.trend"
    imports = ", ".join(f"planner.inference.{module}" for module in modules)
    subprocess.run([sys.executable, "-c", f"import sys, {imports}; assert 'numpy' not in sys.modules"], check=True)
