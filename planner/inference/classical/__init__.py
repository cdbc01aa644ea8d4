"""Non-Bayesian reference methods: ASTM E679 and maximum-likelihood fits."""
