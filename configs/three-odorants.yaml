# Three odorants for one panel, each with its own kind of ladder. The ranges are examples: use your own.
# Start a study from it with: planner init my-study --config three-odorants --panellists 100
format: 1

odorants:
  beta-ionone:            # people differ widely, so the ladder is long
    unit: ppb
    lowest: 0.01
    highest: 10000
    stock: 1000 ppm       # a stock may have its own unit
    solvent: ethanol      # what the stock is dissolved in
  guaiacol:               # steps of three
    unit: µg/L
    lowest: 0.05
    highest: 1000
    dilution_factor: 3
    stock: 100 mg/L
    solvent: water
  geosmin:                # the lab's own list of solutions
    unit: ng/L
    lowest: 0.2
    highest: 1000
    levels: [0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    stock: 100 µg/L
    solvent: ethanol

session:
  trials: 8
  count: 4
