"""Reading XLSX, XLS and ODS workbooks as text. `reader` is the entry point."""
