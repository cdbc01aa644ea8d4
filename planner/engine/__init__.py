"""The Python interface for one observer. Programs import its class as `planner.Engine`, which `api` defines.

`Engine` validates its arguments (`arguments`) and delegates to an `Observer`: `OdorantObserver` for a study's
psychometric model, or `ModelObserver` for a model file or a Python function. `source` holds what an engine was made
from, `pickle_state` is the format of its pickles, and `pickle_migration` reads those of planner 0.2.
"""


def __getattr__(name: str) -> object:
    # The pickles of planner 0.2 name their class `planner.engine.Engine`.
    if name == "Engine":
        from planner.engine.api import Engine

        return Engine
    raise AttributeError(f"module 'planner.engine' has no attribute {name!r}")
