"""Rendering HTML pages from Jinja2 templates."""

from functools import cache
from typing import TYPE_CHECKING

from planner.formatting import format_concentration, format_count

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def get_template_environment(package: str) -> Environment:
    """Return the environment for `planner/<package>/templates`. It escapes values and rejects undefined names."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(f"planner.{package}"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(concentration=format_concentration, count_of=format_count)
    return environment


def render_template(package: str, template: str, /, **values: object) -> bytes:
    """Return the UTF-8 page that `template`, a filename among the templates of `package`, produces from `values`."""
    return get_template_environment(package).get_template(template).render(values).encode("utf-8")
