"""Static checks of the source: imports point one way, only `cli` spells options, and nothing requires POSIX."""

import ast
import re
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "planner"
# From the top down. A layer may import only those that follow it.
LAYERS = """cli web reporting services analysis simulation bench ingest storage engine design models inference config
tabular domain templating filesystem paths formatting text rounding hints errors __version__""".split()  # noqa: SIM905
SOURCE_PATHS = sorted(
    path
    for path in PACKAGE_DIRECTORY.rglob("*.py")
    if path.parent != PACKAGE_DIRECTORY or not path.stem.startswith("_")
)
IO_MODULES = {"os", "sys", "io", "csv", "rich", "typer", "yaml", "filesystem", "templating", "storage"}


@cache
def parse_nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def iter_imports(path):
    """Yield each imported name as its dotted parts. Late imports and those for type checking count too."""
    for node in parse_nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def get_imported_parts(path):
    return {part for name in iter_imports(path) for part in name}


def get_layer(path):
    return path.relative_to(PACKAGE_DIRECTORY).parts[0].removesuffix(".py")


def list_layer_paths(*layers):
    return [path for path in SOURCE_PATHS if get_layer(path) in layers]


def find_import_cycle(package_directory):
    """Return the modules of one import cycle in the package, or an empty list."""
    paths = {
        ".".join(path.relative_to(package_directory.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package_directory.rglob("*.py")
    }

    def find_module(name):
        prefixes = (".".join(name[:length]) for length in range(len(name), 0, -1))
        return next((prefix for prefix in prefixes if prefix in paths), None)

    graph = {module: set(map(find_module, iter_imports(path))) - {None, module} for module, path in paths.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_imports_point_down():
    upward_imports = [
        f"{path.relative_to(PACKAGE_DIRECTORY)} imports {'.'.join(name)}"
        for path in SOURCE_PATHS
        for name in iter_imports(path)
        if name[0] == "planner" and LAYERS.index(name[1]) < LAYERS.index(get_layer(path))
    ]
    assert not upward_imports, "\n".join(upward_imports)


def test_no_import_cycle():
    assert " imports ".join(find_import_cycle(PACKAGE_DIRECTORY)) == ""


def test_cycle_check_finds_late_imports(tmp_path):
    package_directory = tmp_path / "planner"
    package_directory.mkdir()
    (package_directory / "a.py").write_bytes(b"from planner import b")
    (package_directory / "b.py").write_bytes(b"import planner.c")
    (package_directory / "c.py").write_bytes(b"def import_late():\n    from planner.a import name")
    assert set(find_import_cycle(package_directory)) == {"planner.a", "planner.b", "planner.c"}


@pytest.mark.parametrize("layer", ["design", "inference", "domain"])
def test_pure_layers_do_no_io(layer):
    forbidden_modules = IO_MODULES | ({"numpy"} if layer == "domain" else {"pathlib"})
    for path in list_layer_paths(layer):
        assert not forbidden_modules & get_imported_parts(path), path
        names = {node.id for node in parse_nodes(path) if isinstance(node, ast.Name)}
        assert not {"open", "print", "input"} & names, path


def test_services_print_nothing():
    for path in list_layer_paths("services", "analysis"):
        assert not {"rich", "typer"} & get_imported_parts(path), path
        assert "print" not in {node.id for node in parse_nodes(path) if isinstance(node, ast.Name)}, path


def test_only_web_imports_server_libraries():
    for path in set(SOURCE_PATHS) - set(list_layer_paths("web")):
        assert not {"starlette", "uvicorn", "segno", "ifaddr"} & get_imported_parts(path), path


def test_only_cli_spells_options():
    commands = "init|design|ingest|undo|status|posterior|compare|astm-baseline|amend|exclude|include|rename|erase|size"
    pattern = re.compile(rf"(?<![\w(-])--[a-z][a-z-]+|\bplanner ({commands}|simulate|demo|serve)\b")
    mentions = [
        f"{path.relative_to(PACKAGE_DIRECTORY)}:{node.lineno}: {match[0]}"
        for path in SOURCE_PATHS
        if get_layer(path) != "cli"
        for node in parse_nodes(path)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and (match := pattern.search(node.value))
    ]
    assert not mentions, "\n".join(mentions)


def test_errors_have_a_type_and_a_code():
    for path in SOURCE_PATHS:
        for call in (node for node in parse_nodes(path) if isinstance(node, ast.Call)):
            name = getattr(call.func, "id", "")
            assert name != "UserError", (path, call.lineno)
            if re.fullmatch("(InvalidInput|NotFound|Conflict|LimitExceeded|Storage|UnsupportedVersion)Error", name):
                assert len(call.args) > 1 or "code" in {keyword.arg for keyword in call.keywords}, (path, call.lineno)


def test_no_posix_dependency_or_default_encoding():
    for path in SOURCE_PATHS:
        assert not {"fcntl", "pwd", "resource", "termios", "fork"} & get_imported_parts(path)
        for call in (node for node in parse_nodes(path) if isinstance(node, ast.Call)):
            name = getattr(call.func, "attr", getattr(call.func, "id", ""))
            receiver = getattr(getattr(call.func, "value", None), "id", "")
            assert name != "fork"
            if name in ("open", "read_text", "write_text") and receiver not in ("archive", "os"):
                is_binary = any(isinstance(value, ast.Constant) and "b" in str(value.value) for value in call.args)
                assert is_binary or "encoding" in {keyword.arg for keyword in call.keywords}, (path, call.lineno)
