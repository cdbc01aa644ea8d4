"""The measurements behind docs/benchmarks.md and docs/papers.md. All panellists in them are simulated.

Each benchmark is a module whose `main` prints Markdown tables. The defaults of `main` are the published sizes.
"""
