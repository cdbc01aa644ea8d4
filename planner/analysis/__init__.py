"""Turns a study's stored trials into results. Results are data, which `planner.reporting` presents.

Terms used in both packages:

- The *ladder* is an odorant's range of concentrations. An estimate's `range` is 'below', 'within' or 'above' it.
- An *individual session* is one panellist's part of a cohort's session.
- A *negative trend* is a decrease of correct answers with concentration, which suggests a data-entry error.
- A *pooled* estimate of a panellist uses the rest of the panel as its prior. An *unpooled* one does not.
"""
