# A bell-shaped generalisation curve, measured with normal noise and binned into 21 responses.
# The searched grids are Table 1 of the paper on adaptive sampling of such curves; each trial seeks the least summed variance (MMSE).
# Each variance counts as a share of its prior's. The paper adds them in their own units: for that, give each `scale: 1`.
format: 1

stimuli:
  x: {min: -120, max: 120, step: 5}   # degrees from the trained direction

parameters:
  A: {min: 0.1, max: 1.2, step: 0.025, search_every: 4}
  mu: {min: -30, max: 30, step: 1}
  sigma: {min: 0.1, max: 45.1, step: 2.5, search_every: 2}

goal: variance

define:
  curve: A * exp(-(x - mu)^2 / (2 * sigma^2))

responses: {min: -0.5, max: 1.5, step: 0.1}
probability: normal_between(response_low, response_high, curve, 0.1)

simulation: {trials: 25}
