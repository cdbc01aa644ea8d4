# A yes-no task. The false-alarm rate is not known, as a forced choice's guessing rate is, so it has a prior.
format: 1

stimuli:
  level: {min: -3, max: 3, step: 0.1}   # log10 concentration; the weakest are as good as blanks

parameters:
  threshold: {min: -2, max: 2, step: 0.05}
  width: {min: 0.3, max: 3, points: 7, spacing: log}   # from 10% to 90% detected
  false_alarm:
    min: 0.01
    max: 0.49
    step: 0.04
    prior: false_alarm * (1 - false_alarm)^11   # Beta(2, 12), whose mean is 0.14
  lapse: 0.02

interest: [threshold]
goal: variance

responses: [no, yes]
probability: false_alarm + (1 - false_alarm - lapse) * expit(2 * log(9) * (level - threshold) / width)
