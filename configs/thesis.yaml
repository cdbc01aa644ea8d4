# The problem of the thesis that introduced k-trial look-ahead: one observer, log10 concentration
# from 0 to 1, and an 11 x 11 grid of logistic curves. For its ladder, replace `levels` with
# [1, 1.258925, 1.584893, 1.995262, 2.511886, 3.162278, 3.981072, 5.011872, 6.309573, 7.943282, 10].
format: 1
protocol: 3-AFC
family: logistic
pooling: false

odorants:
  thesis:
    unit: ppb
    lowest: 1
    highest: 10
    levels: continuous
    prior:
      threshold: {min: 1, max: 10, points: 11}
      width: {min: 0.02197225, max: 2.1972246, points: 11}
      lapse: 0.0001
      day_to_day_sd: 0

session:
  solutions: any
  max_repeats: 8
  goal: entropy
