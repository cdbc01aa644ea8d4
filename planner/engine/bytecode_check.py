"""Rejecting a pickled function that another Python version compiled, because its bytecode can crash this one.

cloudpickle stores a function as bytecode unless it can be imported by name, and does not check the version on loading.
"""

import dis
import io
import pickle
import sys
from types import CodeType
from typing import Any

from planner.errors import UnsupportedVersionError


class BytecodeCheckingUnpickler(pickle.Unpickler):
    """Loads the cloudpickle `payload`, or raises `UnsupportedVersionError` before it creates incompatible code.

    `python_version` is the (major, minor) version that wrote it. If that is None, the bytecode is inspected instead.
    """

    def __init__(self, payload: bytes, python_version: tuple[int, int] | None = None) -> None:
        super().__init__(io.BytesIO(payload))
        self._python_version = python_version

    def find_class(self, module: str, name: str) -> Any:
        target = super().find_class(module, name)
        # In cloudpickle's stored format, a code object is `_builtin_type("CodeType")(*arguments)`.
        if (module, name) == ("cloudpickle.cloudpickle", "_builtin_type"):
            return lambda type_name: self._create_code if type_name == "CodeType" else target(type_name)
        return target

    def _create_code(self, *arguments: Any) -> CodeType:
        version = self._python_version
        bytecode = next(argument for argument in arguments if isinstance(argument, bytes))
        if version == sys.version_info[:2] or (version is None and _is_compatible_bytecode(bytecode)):
            return CodeType(*arguments)
        writer = f"Python {version[0]}.{version[1]}" if version else "another version of Python"
        raise UnsupportedVersionError(
            f"This engine's function was pickled as bytecode by {writer}, which Python {sys.version_info.major}."
            f"{sys.version_info.minor} cannot run. Load it with the Python version that pickled it. A function that "
            "is imported from a module loads in every version.",
            "incompatible_bytecode",
            python_version=version,
        )


def _is_compatible_bytecode(bytecode: bytes) -> bool:
    """Return whether `bytecode` has this interpreter's encoding of RESUME, an instruction in every code object.

    Its opcode in Python 3.11 to 3.13 is unassigned in 3.14 and 3.15, and only from 3.15 does a cache entry follow it.
    """
    opcodes, resume = bytecode[::2], dis.opmap["RESUME"]
    cached_resume = bytes([resume, dis.opmap["CACHE"]])
    native_opcodes = _is_compatible_bytecode.__code__.co_code[::2]
    return (
        resume in opcodes
        and set(opcodes) <= set(dis.opmap.values())
        and (cached_resume in opcodes) == (cached_resume in native_opcodes)
    )
