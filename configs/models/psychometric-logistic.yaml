# A 2-AFC detection task with a logistic curve, on the grids of the ADOpy paper (Appendix B.1).
format: 1

stimuli:
  stimulus: {min: 20 * log10(0.05), max: 20 * log10(400), points: 100}   # dB

parameters:
  threshold: {min: 20 * log10(0.1), max: 20 * log10(200), points: 100}
  slope: {min: 0, max: 10, points: 100}
  guess_rate: 0.5
  lapse_rate: 0.04

define:
  z: slope * (stimulus - threshold)
  detected: expit(z)

responses: [wrong, correct]
probability: guess_rate + (1 - guess_rate - lapse_rate) * detected

simulation: {trials: 60}
