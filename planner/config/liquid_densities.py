"""Densities of the liquids in which stocks are commonly dissolved."""

import re

from planner.text import normalize_name

# In g/mL at about 20 °C. Water is rounded to 1, like every aqueous diluent; oils vary by a few percent with the grade.
_DENSITIES = {
    ("water", "h2o"): 1.0,
    ("ethanol", "etoh", "ethyl alcohol", "ethanol 100%", "100% ethanol"): 0.789,
    ("ethanol 96%", "96% ethanol"): 0.807,
    ("ethanol 95%", "95% ethanol"): 0.811,
    ("methanol", "meoh"): 0.792,
    ("isopropanol", "isopropyl alcohol", "2-propanol"): 0.786,
    ("acetone",): 0.791,
    ("propylene glycol", "1,2-propanediol", "pg"): 1.036,
    ("dipropylene glycol", "dpg"): 1.023,
    ("glycerol", "glycerin", "glycerine"): 1.261,
    ("triacetin",): 1.16,
    ("triethyl citrate", "tec"): 1.137,
    ("diethyl phthalate", "dep"): 1.118,
    ("isopropyl myristate", "ipm"): 0.853,
    ("benzyl benzoate",): 1.118,
    ("dimethyl sulfoxide", "dmso"): 1.1,
    ("mineral oil", "paraffin oil", "liquid paraffin"): 0.85,
    ("mct", "mct oil"): 0.945,
    ("vegetable oil", "sunflower oil", "rapeseed oil", "canola oil", "soybean oil", "olive oil"): 0.92,
}
_GRADE = re.compile(r"\b(?:absolute|anhydrous|pure|ultrapure|distilled|deioni[sz]ed|tap|food[- ]grade)\b|[\s(),-]")
_DENSITY_BY_NAME = {_GRADE.sub("", name): density for names, density in _DENSITIES.items() for name in names}


def get_liquid_density(name: str) -> float | None:
    """Return the density, in g/mL, of the liquid called `name`; None for a mixture or any other unknown liquid."""
    return _DENSITY_BY_NAME.get(_GRADE.sub("", normalize_name(name)))
