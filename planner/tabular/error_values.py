"""The error values that spreadsheets show in place of a formula's result, in any language."""

import re
from functools import lru_cache

_ERROR_VALUE = re.compile(
    # #REF!, #¿NOMBRE?, #ДЕЛ/0!; then #N/A, #Н/Д; then the ##### of a narrow column.
    r"#[¡¿]?[^\W\d][\w/. ]*[!?！？]|#[^\W\d]/[^\W\d]|#{2,}"
    # The translations of #N/A and #GETTING_DATA that have neither punctuation mark.
    r"|#(?:NV|NA|YOK|BRAK|PUUTTUU|SAKNAS|HIÁNYZIK|NEDOSTUPNÝ|NENÍ_K_DISPOZICI|GETTING_DATA|DATEN_ABRUFEN)"
    # LibreOffice's numbered errors, such as Err:502.
    r"|(?:Err\w*|Fehler|Fout|Fel|Fejl|Feil|Virhe|Błąd|Chyba|Hiba|Hata|Eroare|Napaka|Greška|Klaida|Viga|Ошибка|Помилка"
    r"|Грешка|Σφάλμα|エラー|错误|錯誤|오류) ?[:：] ?[57]\d\d",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def is_error_value(text: str) -> bool:
    """Return whether the cell `text` is an error value, such as #N/A, #WERT! or Err:502."""
    return bool(_ERROR_VALUE.fullmatch(text))
