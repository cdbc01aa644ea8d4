# A clinic that owns a set of Sniffin' Sticks threshold pens. docs/live.md explains the examiner's screen.
# Start a study from it with: planner init my-clinic --config sniffin-sticks
format: 1
protocol: 3-AFC

odorants:
  butanol:
    kit: sniffin-sticks   # 16 steps of 1:2 from 4%; or true, with your own unit, lowest and highest

session:
  blocks: live            # each pen follows from the answers so far; or staircase, the standard procedure
  trials: 12              # the staircase ignores this
  count: 1                # visits that each person is due; more can always be run
  pause_seconds: 30       # enforced between trials
  # stop_ratio: 8         # end a session once the top of the interval is at most 8 times its bottom
