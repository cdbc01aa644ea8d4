# Delay discounting, double exponential, with the stimuli of the ADOpy paper (Appendix B.2).
# A smaller, sooner reward (ss) is offered against a larger, later one (ll). Delays are in weeks.
format: 1

stimuli:
  t_ss: 0
  t_ll: [0.43, 0.714, 1, 2, 3, 4.3, 6.44, 8.6, 10.8, 12.9, 17.2, 21.5, 26, 52, 104, 156, 260, 520]
  r_ss: {min: 12.5, max: 787.5, step: 12.5}
  r_ll: 800

# Answers pin down combinations of these so closely that intervals need fine grids. The search does not.
parameters:
  omega: {min: 0.1, max: 0.9, step: 0.05, search_every: 4}   # weight of the patient part
  r: {min: 0.00001, max: 1, points: 31, spacing: log, search_every: 2}   # its rate per week
  s: {min: 0.00001, max: 1, points: 31, spacing: log, search_every: 2}   # the impatient part's rate
  tau: {min: 0.005, max: 0.2, points: 7, spacing: log, search_every: 2}   # consistency of choices, per dollar

constraints:
  - t_ss < t_ll
  - r_ss < r_ll
  - r < s   # otherwise the two parts could swap names

define:
  D(t): omega * exp(-r * t) + (1 - omega) * exp(-s * t)

responses: [sooner, later]
probability: expit(tau * (r_ll * D(t_ll) - r_ss * D(t_ss)))

simulation: {trials: 42, staircase: r_ss}
