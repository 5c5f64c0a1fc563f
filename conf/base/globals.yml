# Where the studies' directories go: a local path, or an fsspec URL such as s3://bucket/ccsn.
results: data/08_reporting
results_credentials: null   # for a URL, the name of an entry in conf/local/credentials.yml
