"""Workbooks with one number format per row. Run this file to regenerate their ODS and XLS fixtures with LibreOffice."""

import subprocess
import tempfile
from pathlib import Path

import xlsxwriter

FIXTURES = Path(__file__).parents[1] / "fixtures" / "workbooks"
ACCOUNTING = r'_(* #,##0.00_);_(* \(#,##0.00\);_(* "-"??_);_(@_)'
CONDITIONAL = '[>=1000]0.0," ppm";0" ppb"'
# A format code or built-in ID, a value, and the concentration in ppb when bare numbers are in ppb.
UNDERSTOOD = [
    *(
        (code, 1234.125, 1234.125)
        for code in ("General", "0", "0.00", "#,##0", "0.00E+00", "##0.0E+0", "000000", r"#\ ##0.0", "[Blue]0.0", "@")
    ),
    *((code, 1.125, 1.125) for code in (ACCOUNTING, "0.000", "# ?/?", "# ?/8", "0.0_%", "[$-409]0.0", 2, 4, 38, 43)),
    ("#,##0.00;[Red]-#,##0.00", 0.004, 0.004),
    (".00", 0.5, 0.5),
    ('0" ppm"', 2.5, 2500),
    ('General" ppm"', 2.5, 2500),
    (r"0\ \p\p\m", 3, 3000),
    ('0.0" (ppm)"', 3, 3000),
    ("0.0 [$ppm]", 3, 3000),
    ('0.0E+00" ppt"', 3000, 3),
    ('#,##0.0" ppt"', 27000, 27),
    ('0.0," ppm"', 3000, 3000),
    ('0.00,," ppm"', 2_500_000, 2500),
    ('0.0" ppm";;"none; blank"', 3, 3000),
    (CONDITIONAL, 300, 300),
    (CONDITIONAL, 2700, 2700),
    ('[<1]0.0" ppm";[<100]0" ppb";0" ppt"', 500, 0.5),
    ("0.0000%", 0.000002, 2000),
    ('0.0000"%"', 0.0002, 2000),
    ('@" ppm"', "3", 3000),
]
NOT_UNDERSTOOD = [
    ("0.0,", 3000),
    ('0,"k"', 3000),
    ('0" glasses"', 3),
    ('0"E-3"', 3),
    ('0"000"', 3),
    ('"0.0"0', 3),
    (r"0\.0", 35),
    ('"ppm "0', 3),
    ('"<"0', 3),
    ('0" ppm x 10"', 3),
    ('[=1]"low";0', 1),
    ('"$"0.00', 3),
    ('"1:"0', 100),
    ('"1/"0', 100),
]


def write_workbook(path, samples):
    """Write a trial for each of `samples`, by panellists P2, P3 and so on, who are named after their lines."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.set_column(0, 2, 25)
        sheet.write_row(0, 0, ["panellist", "concentration", "correct"])
        for index, (code, value, *_) in enumerate(samples, 1):
            sheet.write_row(index, 0, [f"P{index + 1}", None, 1])
            sheet.write(index, 1, value, workbook.add_format({"num_format": code}))
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sources = [
            write_workbook(Path(directory, "understood.xlsx"), UNDERSTOOD),
            write_workbook(Path(directory, "not-understood.xlsx"), NOT_UNDERSTOOD),
        ]
        for extension in ("ods", "xls"):
            subprocess.run(
                ["soffice", "--headless", "--convert-to", extension, "--outdir", FIXTURES, *sources], check=True
            )
