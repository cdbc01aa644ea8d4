# Choice under risk and ambiguity, linear, with the stimuli of the ADOpy paper (Appendix B.3).
# An even chance of r_fix is offered against a chance p_var of r_var, of which a share a_var is hidden.
format: 1

stimuli:
  p_var: {min: 0.05, max: 0.5, step: 0.05}
  a_var: {min: 0, max: 0.75, step: 0.125}
  r_var: [10, 15, 21, 31, 45, 66, 97, 141, 206, 300]
  r_fix: [10, 15, 21, 31, 45, 66, 97, 141, 206, 300]

parameters:
  alpha: {min: 0.2, max: 1.4, step: 0.00625, search_every: 4}   # attitude to risk
  beta: {min: -1, max: 1.5, step: 0.025, search_every: 4}   # attitude to ambiguity
  gamma: {min: 0.05, max: 5, points: 7, spacing: log}   # consistency of choices

constraints:
  - r_var > r_fix
  - (a_var == 0 and p_var < 0.5) or (a_var > 0 and p_var == 0.5)   # a trial is risky or ambiguous

define:
  U: (p_var - beta * a_var / 2) * r_var^alpha

responses: [fixed, variable]
probability: expit(gamma * (U - 0.5 * r_fix^alpha))

simulation: {trials: 60, staircase: r_var}
