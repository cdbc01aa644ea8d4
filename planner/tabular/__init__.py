"""Bytes to cells: CSV files, workbooks, and the numbers, responses and dates in their cells. It knows no study."""
