"""The panel model: the population that people are drawn from, and the prior that it implies for each of them."""
