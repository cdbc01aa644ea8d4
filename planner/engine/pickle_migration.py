"""Reading the state of an `Engine` that planner 0.2 pickled: format 1, a cloudpickle of its internal objects."""

from typing import Any

from planner.config.bench import BallotText, BenchSettings
from planner.config.fields import Section
from planner.config.formula import Formula, _Step
from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import AstmSeries, Odorant, SessionSettings, Settings
from planner.engine.bytecode_check import BytecodeCheckingUnpickler
from planner.engine.observer import Update
from planner.engine.source import EngineSource, StudyOdorant
from planner.models.spec import Axis, ModelSpec, ProbabilityFormulas, ResponseSet

# A named tuple is stored by position, so it may gain fields only at its end. A dataclass is stored by field name.
_CLASSES_BY_STORED_NAME = {
    "planner.engine._StudyOdorant": StudyOdorant,
    "planner.engine._Update": Update,
    "planner.models.values.Axis": Axis,
    "planner.models.values.Formulas": ProbabilityFormulas,
    "planner.models.values.ModelSpec": ModelSpec,
    "planner.models.values.Responses": ResponseSet,
    "planner.settings.bench.BallotWords": BallotText,
    "planner.settings.bench.Bench": BenchSettings,
    "planner.settings.formula.Formula": Formula,
    "planner.settings.formula._Step": _Step,
    "planner.settings.prior.Prior": Prior,
    "planner.settings.prior.ThresholdPrior": ThresholdPrior,
    "planner.settings.values.AstmSeries": AstmSeries,
    "planner.settings.values.Odorant": Odorant,
    "planner.settings.values.SessionRules": SessionSettings,
    "planner.settings.values.Settings": Settings,
}
_RENAMED_MODEL_FIELDS = {"place": "probability_location", "interest": "parameters_of_interest"}


class _Format1Unpickler(BytecodeCheckingUnpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _CLASSES_BY_STORED_NAME.get(f"{module}.{name}") or super().find_class(module, name)


def load_format_1(state: bytes) -> tuple[EngineSource, list[Update]]:
    """Return the source and the updates in `state`.

    Format 1 lacks the text of the engine's file, so the source's `inputs` hold `state` itself.
    """
    stored, updates = _Format1Unpickler(state).load()
    definition: ModelSpec | StudyOdorant
    if isinstance(stored, ModelSpec):
        definition = ModelSpec(**{_RENAMED_MODEL_FIELDS.get(key, key): value for key, value in vars(stored).items()})
    else:
        definition = StudyOdorant(*map(_add_default_fields, stored))
    return EngineSource(definition, {"kind": "format-1", "state": state}), updates


def _add_default_fields(value: Any) -> Any:
    """Return `value` with each `Section` in it constructed again, since unpickling sets only the stored fields."""
    if isinstance(value, Section):
        return type(value)(**_add_default_fields(vars(value)))
    if isinstance(value, dict):
        return {key: _add_default_fields(item) for key, item in value.items()}
    return value
