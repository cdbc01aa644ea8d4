"""The `kit` setting of an odorant, and the standard kits that it can name."""

from typing import Any, NamedTuple

from planner.config.fields import match_choice


class StandardKit(NamedTuple):
    """A commercial kit: `step_count` dilutions by `dilution_factor`, down from `highest` in `unit`."""

    title: str
    unit: str
    highest: float
    dilution_factor: float
    step_count: int

    @property
    def levels(self) -> tuple[float, ...]:
        """The concentration of each step, ascending."""
        return tuple(self.highest / self.dilution_factor**index for index in reversed(range(self.step_count)))

    def get_odorant_values(self) -> dict[str, Any]:
        """Return the settings of an odorant that this kit determines, by key."""
        return {
            "unit": self.unit,
            "lowest": self.levels[0],
            "highest": self.highest,
            "dilution_factor": self.dilution_factor,
            "levels": self.levels,
            "route": "sniff",
        }


STANDARD_KITS = {"sniffin-sticks": StandardKit("Sniffin' Sticks", "%", 4.0, 2.0, 16)}


def parse_kit(raw: Any) -> bool | str:
    """Return the key of `STANDARD_KITS` that `raw` spells, True for the odorant's own ladder, or False for no kit."""
    choice = match_choice(str(raw), [*STANDARD_KITS, "true", "false"], yes="true", no="false", on="true", off="false")
    return choice if choice in STANDARD_KITS else choice == "true"
