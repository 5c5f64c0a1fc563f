"""Parameters and catalogues that several benchmarks share, taken from ``conf/``."""

from pathlib import Path

import yaml

from ccsn_eos_kedro.defaults import CONF_DIRECTORY, default_parameters

ROOT = Path(__file__).parents[1]
CLASSICAL_MODELS = ("rf", "svm", "nb", "lr", "knn", "xgb")
NETWORKS = ("cnn", "rnn")


def read_conf(relative_path):
    """Return the contents of a YAML file in ``conf/``."""
    return yaml.safe_load((CONF_DIRECTORY / relative_path).read_bytes())


def read_catalogue_entry():
    """Return the catalog entry of the built-in synthetic catalogue."""
    return read_conf("base/catalog.yml")["raw_waveforms"]


def build_search(**overrides):
    """Return the `Search` of the default ``inference`` parameters, with `overrides`."""
    # Imported here, so that the protocol's memory measurements exclude the inference package.
    from ccsn_eos_kedro.experiments.inference import Search

    values = default_parameters()["inference"] | overrides
    return Search(**{name: values[name] for name in Search.model_fields if name in values})


#: The number of GR waveforms of each EOS in the paper.
PAPER_COUNTS = read_catalogue_entry()["counts"]["GR"]
#: The paper's protocol, as overrides of the default parameters.
PAPER_OVERRIDES = read_conf("paper/parameters.yml")
