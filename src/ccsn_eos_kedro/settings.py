"""Kedro's settings for this project."""

import warnings

from ccsn_eos_kedro.config.loader import ValidatingConfigLoader
from ccsn_eos_kedro.hooks import StudyHooks
from ccsn_eos_kedro.pipelines.limits import LimitHooks

HOOKS = (LimitHooks(), StudyHooks())
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
CONFIG_LOADER_CLASS = ValidatingConfigLoader
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
}

# Kedro's own use of omegaconf 2.4, which users can do nothing about.
warnings.filterwarnings("ignore", message=".*register_new_resolver")
