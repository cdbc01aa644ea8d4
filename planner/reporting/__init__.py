"""Presents results as terminal output, HTML pages, JSON, CSV and SVG.

Each report is a subpackage whose `report` module is its interface: `build_document`, `build_json` and `write_report`.
"""
