# Override any value in conf/local/parameters.yml, or with `kedro run --params key=value`.

study: local          # results go to data/08_reporting/<study>/
seed: 0               # fixes every split, fit and noise draw

compute:
  n_jobs: -1          # worker processes; -1 is one for each core
  scheduler: null     # a Dask scheduler's address, to use in their place

simulation_error:
  clock: 0.04         # the relative standard error of the simulations' frequencies, from 0 to 0.2

published: null       # the paper's figures and claims; only conf/paper has them
