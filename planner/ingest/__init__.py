"""Converts a laboratory's sheets of answers into trials. Start at `pipeline`, which calls the stages in order.

The stages are `cells`, `layout`, `columns`, `metadata`, `rows`, `matching` and `merge`. None imports a later one.

Terms:
- A long table has a row for each trial. A wide table has a row for each panellist and a column for each concentration.
  A transposed table has a row for each concentration and a column for each panellist.
- An entry sheet is a long table that was issued with a plan. Its answers are the blinding codes that were circled.
- A mark is a cell that says whether an answer was correct, such as 1, 0, + or "no".
- A remark is a row that holds no answers: a title, a footnote, a total or a legend.
- A sitting is one panellist's part of one session.
"""
