# Delay discounting, hyperboloid, with the stimuli of the ADOpy paper (Appendix B.2).
# A smaller, sooner reward (ss) is offered against a larger, later one (ll). Delays are in weeks.
format: 1

stimuli:
  t_ss: 0
  t_ll: [0.43, 0.714, 1, 2, 3, 4.3, 6.44, 8.6, 10.8, 12.9, 17.2, 21.5, 26, 52, 104, 156, 260, 520]
  r_ss: {min: 12.5, max: 787.5, step: 12.5}
  r_ll: 800

parameters:
  k: {min: 0.00001, max: 1, points: 61, spacing: log}   # discounting rate per week
  s: {min: 0.1, max: 2, points: 20}   # sensitivity to time
  tau: {min: 0.005, max: 0.2, points: 6, spacing: log}   # consistency of choices, per dollar

constraints:
  - t_ss < t_ll
  - r_ss < r_ll

define:
  D(t): (1 + k * t)^-s

responses: [sooner, later]
probability: expit(tau * (r_ll * D(t_ll) - r_ss * D(t_ss)))

simulation: {trials: 42, staircase: r_ss}
