# A run shows its progress and its results. Set `kedro` to INFO to see every node and dataset too.
version: 1
disable_existing_loggers: false
handlers:
  console:
    class: logging.StreamHandler
loggers:
  kedro: {level: WARNING}
  # On a failure these repeat the error, and advise on resuming, which the cache of fits does.
  kedro.pipeline.node: {level: CRITICAL}
  kedro.runner: {level: ERROR}
  ccsn_eos_kedro: {level: INFO}
root:
  handlers: [console]
