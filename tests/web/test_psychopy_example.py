"""The PsychoPy example in the docs, as the page shows it, against a real server."""

import ast
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "trial-by-trial.md").read_text(encoding="utf-8")
FILES = {name: text for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", PAGE, re.DOTALL)}
TABS = dict(re.findall(r"(?m)^\| ((?:Begin|End) \w+) \| `(.*)` \|$", PAGE))


def test_example_needs_only_python_38():
    tree = ast.parse(FILES["planner_client.py"], feature_version=(3, 8))
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names
    assert len([ast.parse(code, feature_version=(3, 8)) for code in TABS.values()]) == 3
    assert not re.search("removeprefix|removesuffix", FILES["planner_client.py"] + "".join(TABS.values()))


def test_example_scores_keys_and_resumes(create_lab, start_server, tmp_path, monkeypatch):
    lab = create_lab(settings=FILES["study.yaml"])
    server = start_server(lab.study_directory)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("planner_client.py").write_text(FILES["planner_client.py"], encoding="utf-8")
    # Windows PowerShell redirects output as UTF-16.
    Path("server.json").write_text(json.dumps({"url": server.url, "token": server.token}), encoding="utf-16")
    loop, expected_trials = SimpleNamespace(finished=False), []
    for index in range(30):
        if index in (0, 5):
            script = {"expInfo": {"participant": "Newcomer"}, "trials": loop}
            exec(TABS["Begin Experiment"], script)
        exec(TABS["Begin Routine"], script)
        correct = None if index in (2, 3) else script["concentration"] > 25
        key = str(script["odd_position"] if correct else 3 - script["odd_position"])
        # A keyboard gives [] or None if no key was pressed, and "num_1" for the keypad.
        script["keys"] = SimpleNamespace(keys=([], None)[index % 2] if correct is None else "num_" * (index % 2) + key)
        exec(TABS["End Routine"], script)
        expected_trials.append((pytest.approx(script["concentration"]), correct))
        if loop.finished:
            break
    assert len(expected_trials) == 20
    assert [
        (trial.concentration, trial.correct) for trial in lab.get_trials("Newcomer", "n-butanol")
    ] == expected_trials
    assert script["live"].state["lower"] < 25 < script["live"].state["upper"]
    with pytest.raises(RuntimeError, match="musk"):
        script["LiveSession"]("Newcomer", "musk", ["1", "2"])
