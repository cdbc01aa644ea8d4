"""Extracting the commands that messages suggest, and running them exactly as they are printed."""

import re
import shlex

from planner.cli.app import COMMANDS

_COMMAND = re.compile(rf"(?:^ *|: )planner ((?:{'|'.join(COMMANDS)})\b.*?)(?= \(or ingest|\.? See lines? |\.?$)", re.M)


def extract_commands(*messages):
    """Return the arguments of each command that follows a colon, or starts a line, in `messages`."""
    return [shlex.split(text) for message in messages for text in _COMMAND.findall(message)]


def run_suggestion(lab, message, name, *extra_arguments, **placeholders):
    """Run the only `planner NAME` command in `message`, with `placeholders` replaced, and return its JSON."""
    (arguments,) = {tuple(words) for words in extract_commands(message) if words[0] == name}
    return lab.run_cli(*(placeholders.get(word, word) for word in arguments), *extra_arguments, "--json").json


def get_notes(lab, *arguments):
    """Return the notes of a command, by default `status`, with one on each line."""
    return "\n".join(lab(*(arguments or ["status"]))["notes"])
