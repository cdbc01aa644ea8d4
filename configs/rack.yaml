# A panel that shares one rack of sniff bottles, directed by tablets. docs/live.md explains the screens.
# Start a study from it with: planner init my-panel --config rack --panellists 10
format: 1
protocol: 3-AFC

odorants:
  beta-ionone:            # the name and the range are examples: use your own
    unit: ppb
    lowest: 0.01
    highest: 10000
    stock: 1000000

session:
  blocks: live            # without a kit, this means a rack
  trials: 8
  count: 4
  pause_seconds: 30       # enforced between one person's trials

bench:
  glass_ml: 20            # in each bottle
  rest_seconds: 45        # a set is not offered again until its headspace has recovered
  # rack_sets: 26         # the default for ten people; at least trials + people - 1
