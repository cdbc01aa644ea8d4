"""The threshold report: each panellist's threshold and the population's distribution, for each odorant."""
