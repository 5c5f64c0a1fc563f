# The paper's protocol: `kedro run --env paper`.

study: paper

data_engineering:
  align_on: source                   # the catalogue's own t = 0 and D·Δh
  keep_near_copies_together: false   # plain random splits
  keep_stars_together: false

evaluation:
  repeats: 100

tuning:
  max_cells: 1   # the published hyperparameters
  each_repeat: false
