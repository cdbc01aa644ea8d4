"""Regular expressions for the words that laboratories put in headers, titles and cells."""

import re

NON_ANSWER_HEADER = re.compile(
    r"(?<![a-z])(comment|remark|note|booth|cabin|bet|threshold|birth|born|dob)s?(?![a-z])", re.I
)
"""Headers of columns that never hold answers, whatever their cells look like."""
LOOP_COUNTER = re.compile(r"(?:^|[._])this(?:RepN|TrialN|N|Index)$|\.ran$", re.IGNORECASE)
"""Headers of PsychoPy's loop counters, which hold neither answers, counts of trials nor conditions."""
CONTROL = re.compile(r"(blank|control|ctrl|water|solvent)( \w+)?|0[.,]?0*( ?[^\d\s.,].*)?", re.I)
"""Text in a concentration cell that denotes a control, with no odorant."""
LOGARITHM = re.compile(r"(?<![a-z])(log|ln|lg)(?!\w*bet)(10|2|e|arithms?|conc\w*)?(?![a-z])", re.I)
"""A word that denotes a logarithm of any base, other than that of a BET."""
CHEMICAL = re.compile(
    r"(?<![\w-])(?!(?:m?ethanol|(?:iso)?propanol)\b)(?:[\d,]+-)?(?:\w+yl )?[\w-]*"
    r"(?:[ae]nol|[ae]none|[ae]nal|thiol|thol|acol|lool|aniol|ineol|esol|aldehyde|acetate|oate|butyrate|pyrazine"
    r"|anisole|lactone|sul(?:f|ph)ide|ionone|rvone|undone|onene|pinene|vanillin|geosmin|diacetyl|citral|camphor"
    r"|indole|skatole|pyridine|ic acid)(?<!\bpenal)(?<!arsenal)(?!\w)"
    r"|(?<![\w-])(?!(?:mineral|paraffin|silicone|vegetable|olive|sunflower|corn|rapeseed|canola|MCT|yeast) )"
    r"(?!(?:in|of|the|and) )[^\W\d]+ (?:essential )?(?:oil|extract|essence)\b"
    r"|(?<!\w)(?-i:TCA|TDN|I[BP]MP|MIB|DM[DT]?S|H2S|MTBE|4-?E[PG]|3-?[MS]HA?|4-?MMP)(?!\w)",
    re.IGNORECASE,
)
"""A name with the morphology of an odorant, or the abbreviation of a well-known taint; but no common solvent."""
SUMMARY = re.compile(
    r"((grand )?totals?|sum|mean|median|average|geo(metric)? ?mean|(group |log\w* ?)?(bet|threshold)s?\b.*"
    r"|count|n|key|legend|codes?|log(10)?"
    r"|(%|percent|proportion|total|number|no\.?|n) (correct|right)|correct|s\.?d\.?"
    r"|(log\w* )?(standard|std\.?) ?dev\w*\.?):?",
    re.IGNORECASE,
)
"""The label of a row or a column of totals or other summaries."""
LOG10_PREFIX = re.compile(r"log ?10|lg", re.IGNORECASE)
"""The start of a match of `LOGARITHM` whose base is 10."""
GENERIC_TITLE = re.compile(
    r"((sheet|tabelle|feuil(le)?|hoja|foglio|blad|arkusz|planilha|folha|list|лист|table|data|raw|answers|results"
    r"|responses|page|part|copy)[\W_\d]*)+|(cohort|group|panel|booth|batch) ?\w{1,3}"
    r"|.*\b(continued|cont|page \d+)\b.*",
    re.IGNORECASE,
)
"""A title or a worksheet name, such as "Sheet 2", that implies no difference in odorant or session."""
