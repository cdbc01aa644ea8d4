"""Plan and analyse n-AFC detection threshold studies by exact Bayesian look-ahead."""

from typing import TYPE_CHECKING

from planner.errors import UserError

if TYPE_CHECKING:
    from planner.engine.api import Engine

__version__ = "0.3.0"
__all__ = ["Engine", "UserError", "__version__"]


def __getattr__(name: str) -> object:
    # Engine brings numpy with it, which commands such as `status` never need.
    if name == "Engine":
        from planner.engine.api import Engine

        return Engine
    raise AttributeError(f"module 'planner' has no attribute {name!r}")
