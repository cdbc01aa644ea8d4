# A lab study of one odorant, with every setting at its default. docs/settings.md explains each one.
# Start a study from it with: planner init my-study --config default --panellists 100
format: 1
protocol: 3-AFC           # 2-AFC to 10-AFC, or triangle
family: logistic          # the shape of the curve that is fitted to each person
pooling: true             # learn about the panel from everyone's answers

odorants:
  beta-ionone:            # the name and the range are examples: use your own
    unit: ppb
    lowest: 0.01          # the weakest solution that you can make
    highest: 10000        # the strongest that you may serve
    dilution_factor: 2    # the ladder's step, counted down from highest
    stock: 1000000        # what the recipe dilutes from; it may have its own unit, as in 1000 ppm
    route: sniff          # or taste
    # solvent: ethanol    # what the stock is dissolved in; every glass, blanks too, gets the same share of it
    # diluent: red wine   # what this odorant is served in, if not the diluent under bench

session:
  trials: 8               # trials in a session
  count: 4                # sessions that each panellist sits
  blocks: individual      # or shared, or astm
  goal: variance
  # solutions: 8          # the most solutions made for a session, or any; by default, as many as trials
  # max_repeats: 3        # the most times that one person meets one solution
  # stop_ratio: 4         # let a person go once the top of their interval is at most 4 times its bottom

bench:
  glass_ml: 20            # in each glass
  spare_percent: 10       # made beyond what the glasses hold
  min_pipette_ml: 0.1     # the least that you can pipette accurately
  diluent: water          # what solutions are made up with, and what the blanks hold
  flasks_ml: [10, 25, 50, 100, 200, 250, 500, 1000, 2000]   # the flasks that you own
  labels: plain           # paper to cut; or sticky sheets: L7651 (Avery, A4) or 5167 (Avery, Letter)
  glasses: fresh          # new codes every session; or reused: glasses keep their codes and labels
