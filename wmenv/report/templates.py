"""Renders the HTML templates in page/."""

import jinja2

from wmenv.report.confidence_intervals import IntervalEstimate


def render_template(name: str, **variables: object) -> str:
    loader = jinja2.PackageLoader("wmenv.report", "page")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests["estimate"] = lambda cell: isinstance(cell, IntervalEstimate)
    return environment.get_template(name).render(**variables)
