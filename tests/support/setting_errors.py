"""Reading the fields of an error from study.yaml or a model file."""


def get_line_and_code(error):
    """Return the line (None if it has none) and the code of `error`, or of the only problem that it lists."""
    if "problems" not in error.details:
        return error.details.get("line"), error.code
    (problem,) = error.details["problems"]
    return problem.line, problem.code
