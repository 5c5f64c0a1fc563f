"""The configuration loader, which merges a project's overrides into the package's defaults."""

import glob
import logging
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from difflib import get_close_matches
from functools import reduce
from io import BytesIO
from pathlib import Path
from typing import Any

from fsspec.implementations.local import LocalFileSystem
from kedro.config import MissingConfigException, OmegaConfigLoader

from ccsn_eos_kedro.config.schema import Parameters, validate_parameters
from ccsn_eos_kedro.defaults import (
    CONF_DIRECTORY,
    NULL_KEY,
    merge_parameters,
    quote_ambiguous_scalars,
)
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.migrations.configuration import upgrade_configuration

logger = logging.getLogger(__name__)

#: The parameters that the catalog reads as ``${globals:...}``.
_CATALOG_GLOBALS = ("study", "compute", "figures")
#: The keys that determine the paper's results. ``--env paper`` ignores them in ``conf/local``.
_PAPER_KEYS = {
    *("study", "seed", "models", "published", "raw_waveforms", "radial_profile"),
    *("data_engineering", "tuning", "evaluation", "grep_transfer", "appendix_sweeps"),
}
_CONFIG_LIKE_FILENAME = re.compile(
    r"(catalog|param|global|credential).*\.(ya?ml|json)(\.txt)?", re.IGNORECASE
)
_LOADED_FILENAME = re.compile(r"(catalog|parameters|credentials).*\.(ya?ml|json)|globals\.yml")

type Config = dict[str, Any]


class ValidatingConfigLoader(OmegaConfigLoader):
    """Reads ``base``, ``local`` and the environment, each from the package and then the project.

    It validates the parameters, and exposes ``study``, ``compute`` and ``figures`` to the catalog
    as globals. An instance reads each key once, and Kedro creates a new instance for each run.
    A ``conf/`` that release 0.1.0 wrote is migrated first.
    """

    def __init__(
        self,
        conf_source: str | Path,
        env: str | None = None,
        runtime_params: Config | None = None,
        **options: Any,
    ) -> None:
        self._options = options
        self._configs: dict[str, Config] = {}
        self._logged_warnings: set[str] = set()
        upgrade_configuration(Path(conf_source).absolute())
        _reject_misnamed_files(Path(conf_source))
        super().__init__(conf_source, env, runtime_params, **options)

    def __getitem__(self, key: str) -> Config:
        if key in self:
            return self.data[key]
        if key not in self._configs:
            self._configs[key] = self._load_config(key)
        return deepcopy(self._configs[key])  # Kedro modifies the catalog that it receives.

    def __setitem__(self, key: str, value: Any) -> None:
        self._configs.clear()  # Other keys may interpolate this one.
        super().__setitem__(key, value)

    def _load_config(self, key: str) -> Config:
        runtime_params = _replace_key(self.runtime_params or {}, None, NULL_KEY)
        if key == "globals":
            return self._merge_layers(key, runtime_params, {})
        global_values = self["globals"]
        if key == "catalog":
            global_values = global_values | _select_catalog_globals(self["parameters"])
        config = self._merge_layers(key, runtime_params, global_values)
        config = _replace_key(config, NULL_KEY, None)
        if key != "parameters":
            return config
        for name in self._find_interpolation_only_params(runtime_params, global_values):
            del config[name]
        parameters = validate_parameters(config)
        # JSON mode would turn an estimator's integer keys into strings, and infinity into None.
        models = {"models": parameters.models.model_dump()}
        return parameters.model_dump(mode="json", by_alias=True, exclude={"models"}) | models

    def _merge_layers(self, key: str, runtime_params: Config, global_values: Config) -> Config:
        """Merge the configuration `key` of every environment, in order of precedence."""
        base, local, env = self.base_env, self.default_run_env, self.env or self.default_run_env
        layers_by_env = {
            name: list(self._read_layers(key, name, runtime_params, global_values))
            for name in ([base] if env == base else dict.fromkeys([base, local, env]))
        }
        if not layers_by_env[env] and env != local:
            directories = [*CONF_DIRECTORY.glob("[!.]*/"), *Path(self.conf_source).glob("[!.]*/")]
            raise InputError(
                f"There is no environment {Path(self.conf_source, env)}. "
                f"Choose from {', '.join(sorted({directory.name for directory in directories}))}."
            )
        if env not in (base, local) and any(layers_by_env[local]):
            local_config, env_config = (
                layers_by_env[local][0],
                reduce(merge_parameters, layers_by_env[env]),
            )
            layers_by_env[local] = [self._filter_local_overrides(key, local_config, env_config)]
        layers = [layer for env_layers in layers_by_env.values() for layer in env_layers]
        if key == "parameters":
            return reduce(merge_parameters, [*layers, runtime_params], {})
        if key == "catalog":
            _reject_misspelt_entries(layers[0], {name for layer in layers[1:] for name in layer})
        return {name: entry for layer in layers for name, entry in layer.items()}

    def _filter_local_overrides(self, key: str, local_config: Config, env_config: Config) -> Config:
        """Return the entries of ``conf/local`` that apply under ``--env``, and log which do."""
        env = self.env
        excluded = _PAPER_KEYS if env == "paper" and key in ("parameters", "catalog") else set()
        overrides = {name: value for name, value in local_config.items() if name not in excluded}
        ignored_names = sorted(local_config.keys() & excluded)
        if key == "parameters":
            ignored_names += _find_conflicting_keys(overrides, env_config)
        else:
            ignored_names += sorted(overrides.keys() & env_config.keys())
        if applied_names := [name for name in overrides if name not in ignored_names]:
            self._warn_once(f"--env {env} takes {format_names(applied_names)} from conf/local.")
        if ignored_names:
            self._warn_once(
                f"--env {env} has its own {format_names(ignored_names)}, and ignores those of "
                f"conf/local. To change them, use conf/{env} or --params."
            )
        return overrides

    def _warn_once(self, message: str) -> None:
        if message not in self._logged_warnings:
            self._logged_warnings.add(message)
            logger.warning(message)

    def _read_layers(
        self, key: str, env: str, runtime_params: Config, global_values: Config
    ) -> Iterator[Config]:
        """Yield the package's and then the project's configuration of one environment."""
        is_clone = Path(self.conf_source).resolve() == CONF_DIRECTORY.resolve()
        is_local = env == self.default_run_env  # A clone's conf/local is not a default.
        # Without this empty pattern, each loader's constructor would read globals.yml again.
        options: Config = self._options | {"base_env": env, "config_patterns": {"globals": []}}
        for source in (
            [self.conf_source] if is_clone or is_local else [CONF_DIRECTORY, self.conf_source]
        ):
            # One loader for each directory, since a loader's globals are fixed at their first use.
            loader = _DirectoryLoader(source, env, runtime_params, **options)
            loader.config_patterns = self.config_patterns
            if key != "globals":
                loader["globals"] = global_values
            try:
                config = loader[key]
            except MissingConfigException:
                continue
            yield config

    def _find_interpolation_only_params(
        self, runtime_params: Config, global_values: Config
    ) -> list[str]:
        """Return the ``--params`` names that only a ``${runtime_params:...}`` in ``conf/`` uses."""
        placeholders = {
            name: _replace_leaves(value, f"<{name}>")
            for name, value in runtime_params.items()
            if name not in Parameters.model_fields
        }
        if not placeholders:
            return []
        probe_params = runtime_params | placeholders
        parameters = self._merge_layers("parameters", probe_params, global_values)
        catalog_globals = global_values | _select_catalog_globals(parameters)
        resolved_text = repr(
            [
                [value for name, value in parameters.items() if name not in placeholders],
                self._merge_layers("catalog", probe_params, catalog_globals),
                self._merge_layers("credentials", probe_params, global_values),
            ]
        )
        return [name for name in placeholders if f"<{name}>" in resolved_text]


class _ConfigFileSystem(LocalFileSystem):
    """A ``conf/`` whose path is never a glob pattern, and whose ambiguous scalars are quoted."""

    def __init__(self, root: str) -> None:
        super().__init__()
        self.root = Path(root)

    def glob(self, path: str, **_: Any) -> list[str]:
        env, *pattern = Path(path).relative_to(self.root).parts
        matches = glob.glob("/".join(pattern), root_dir=self.root / env, recursive=True)  # noqa: PTH207
        return [str(self.root / env / name) for name in matches]

    def open(self, path: str, *_: Any, **__: Any) -> BytesIO:
        text = Path(path).read_text("utf-8-sig")
        return BytesIO(
            (text if path.endswith(".json") else quote_ambiguous_scalars(text, path)).encode()
        )


class _DirectoryLoader(OmegaConfigLoader):
    """Kedro's loader, which by itself finds no file under a directory such as ``sn [v2]``."""

    @staticmethod
    def _initialise_filesystem_and_protocol(conf_source: str) -> tuple[Any, str]:
        if Path(conf_source).is_dir():
            return _ConfigFileSystem(conf_source), "file"
        return OmegaConfigLoader._initialise_filesystem_and_protocol(conf_source)


def _reject_misnamed_files(conf_directory: Path) -> None:
    """Raise for a file that resembles configuration, but whose name or path Kedro ignores."""
    for path in [*conf_directory.glob("*.*"), *conf_directory.glob("[!.]*/*.*")]:
        is_loaded = path.parent != conf_directory and _LOADED_FILENAME.fullmatch(path.name)
        if _CONFIG_LIKE_FILENAME.fullmatch(path.name) and not is_loaded:
            raise InputError(
                f"{path} would not be read. Overrides belong in conf/local, in files named "
                "catalog.yml, parameters.yml, globals.yml and credentials.yml."
            )


def _reject_misspelt_entries(default_catalog: Config, override_names: set[str]) -> None:
    candidates = [name for name in default_catalog.keys() - override_names if "{" not in name]
    for name in override_names - default_catalog.keys():
        if matches := get_close_matches(name.lower(), candidates, 1, cutoff=0.9):
            raise InputError(
                f"No pipeline reads the catalog entry {name!r}. Did you mean {matches[0]!r}? "
                "To keep an unused entry, start its name with an underscore."
            )


def _select_catalog_globals(parameters: Config) -> Config:
    return {name: parameters[name] for name in _CATALOG_GLOBALS}


def _find_conflicting_keys(base: Config, overrides: Config) -> list[str]:
    """Return the dotted names of the values in `base` that `overrides` changes."""
    names = []
    for key in base.keys() & overrides.keys():
        if isinstance(base[key], dict) and isinstance(overrides[key], dict):
            names += [f"{key}.{name}" for name in _find_conflicting_keys(base[key], overrides[key])]
        elif base[key] != overrides[key]:
            names.append(str(key))
    return sorted(names)


def _replace_key(value: Any, old_key: str | None, new_key: str | None) -> Any:
    """Rename a mapping key at every depth of `value`."""
    if isinstance(value, list):
        return [_replace_key(item, old_key, new_key) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {
        new_key if key == old_key else key: _replace_key(item, old_key, new_key)
        for key, item in value.items()
    }


def _replace_leaves(value: object, placeholder: str) -> object:
    if isinstance(value, Mapping):
        return {key: _replace_leaves(item, placeholder) for key, item in value.items()}
    return placeholder
