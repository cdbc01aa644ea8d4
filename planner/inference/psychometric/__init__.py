"""One person's model: psychometric curves, their parameter grid, the likelihood and the posterior."""
