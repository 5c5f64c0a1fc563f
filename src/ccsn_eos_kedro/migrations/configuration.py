"""Migration of the full copy of ``conf/`` that release 0.1.0 installed, to the user's edits."""

import json
import logging
import re
import shutil
from itertools import count
from pathlib import Path
from typing import Any, cast

import yaml
from filelock import FileLock
from omegaconf import OmegaConf

from ccsn_eos_kedro.defaults import UNSET, merge_parameters, quote_ambiguous_scalars

logger = logging.getLogger(__name__)

#: Marks the ``pyproject.toml`` of an installed project whose ``conf/`` holds only overrides.
LAYERED_CONF_MARKER = '\n[tool.ccsn_eos_kedro]\ndefaults = "package"\n'
#: Keys are optional only under these groups, so deleting a key is an edit only there.
_OPTIONAL_KEY_GROUPS = ("models", "checks", "published")
_STUDY_ENTRY = {
    "type": "ccsn_eos_kedro.datasets.workers.StudyDataset",
    "path": "${_results}",
    "filepath": "${_intermediate}/lineage.json",
}

type Config = dict[str, Any]


def upgrade_configuration(conf: Path) -> None:
    """Reduce a `conf` directory of release 0.1.0 to the user's edits. Any other is not changed.

    Nothing is deleted. The new environments are completed in a staging directory, and then replace
    the old ones, which move to ``conf_0.1.0``. The next call resumes an interrupted upgrade.
    """
    if not _is_legacy_conf(conf):
        return
    with FileLock(conf / ".upgrade.lock"):
        if not _is_legacy_conf(conf):  # Another process upgraded it before the lock was acquired.
            return
        if not (staging := conf / ".upgraded").exists():
            _stage_edits(conf, staging)
        candidates = (conf.with_name(f"conf_0.1.0{f'_{n}' * (n > 1)}") for n in count(1))
        backup = next(path for path in candidates if not path.exists())
        backup.mkdir()
        for directory in sorted(staging.iterdir()):
            if (conf / directory.name).exists():
                (conf / directory.name).rename(backup / directory.name)
            directory.rename(conf / directory.name)
        with conf.with_name("pyproject.toml").open("a") as pyproject:
            pyproject.write(LAYERED_CONF_MARKER)
        staging.rmdir()
    logger.warning(
        "The defaults now come from the package, so %s holds only your edits. "
        "The original files are in %s",
        *(conf, backup),
    )


def _find_edits(conf: Path) -> dict[str, dict[str, Config]]:
    """Return the user's edits to a `conf` of release 0.1.0, by environment and configuration key.

    A configuration key is ``parameters``, ``catalog`` or ``globals``.
    """
    defaults = yaml.safe_load(Path(__file__).with_name("conf_0.1.0.yaml").read_bytes())
    base_parameters, edits = _read_config(conf / "base", "parameters"), {}
    # Release 0.1.0 required every group in base. If one is missing, no missing key is an edit.
    is_complete = base_parameters.keys() >= defaults["base"]["parameters"].keys()
    for env in (env for env in defaults if (conf / env).is_dir()):
        parameters, catalog = (_read_config(conf / env, key) for key in ("parameters", "catalog"))
        inherited = {} if env == "base" else base_parameters
        env_defaults = merge_parameters(inherited, defaults[env]["parameters"])
        changes = _find_changes(merge_parameters(inherited, parameters), env_defaults, is_complete)
        edits[env] = {"parameters": _add_interpolation_targets(changes, parameters)}
        default_catalog = defaults[env]["catalog"]
        if match := re.fullmatch(r"([^$]+)/\$\{globals:study\}", catalog.get("_results", "")):
            if match[0] != default_catalog.get("_results"):
                edits[env]["globals"] = _read_config(conf / env, "globals") | {"results": match[1]}
            # The global `results` redirects the current entries, so `_results` is not an edit.
            default_catalog["_results"] = match[0]
        elif "_results" in catalog:
            catalog["study"] = _STUDY_ENTRY
        edits[env]["catalog"] = _select_edited_entries(catalog, default_catalog)
    return edits


def _stage_edits(conf: Path, staging: Path) -> None:
    """Create `staging` atomically, with each environment's edits and its other files."""
    partial = conf / ".partial"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    ignore = shutil.ignore_patterns("parameters*", "catalog*")
    for env, edits in _find_edits(conf).items():
        shutil.copytree(conf / env, partial / env, ignore=ignore)
        for key, config in edits.items():
            if config:
                OmegaConf.save(config, partial / env / f"{key}.yml")
    partial.rename(staging)


def _is_legacy_conf(conf: Path) -> bool:
    pyproject = conf.parent / "pyproject.toml"
    text = pyproject.read_text("utf-8") if conf.name == "conf" and pyproject.is_file() else ""
    return 'source_dir = "."' in text and "[tool.ccsn_eos_kedro]" not in text


def _read_config(directory: Path, key: str) -> Config:
    """Merge the files that Kedro reads for `key`, without resolving their interpolations."""
    matches = sorted({*directory.rglob(f"{key}*"), *directory.glob(f"{key}*/**/*")})
    paths = [path for path in matches if path.suffix in (".yml", ".yaml", ".json")]
    configs = [
        OmegaConf.create(quote_ambiguous_scalars(path.read_text("utf-8"), str(path)))
        for path in paths
    ]
    return cast(Config, OmegaConf.to_container(OmegaConf.merge({}, *configs)))


def _add_interpolation_targets(edits: Config, parameters: Config) -> Config:
    """Add to `edits` the values that interpolations name. Those resolve within one directory."""
    for name in re.findall(r"\$\{(\w[\w.]*)\}", json.dumps(parameters)):
        *groups, key = name.split(".")
        source, target = parameters, edits
        for group in groups:
            source, target = source[group], target.setdefault(group, {})
        target[key] = source[key]
    return edits


def _find_changes(
    values: Config, defaults: Config, is_complete: bool, is_optional: bool = False
) -> Config:
    """Return the `values` that differ from `defaults`, with `UNSET` for a deleted optional key."""
    changes: Config = {
        key: UNSET for key in defaults if is_complete and is_optional and key not in values
    }
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(defaults.get(key), dict):
            has_optional_keys = is_optional or key in _OPTIONAL_KEY_GROUPS
            if nested := _find_changes(value, defaults[key], is_complete, has_optional_keys):
                changes[key] = nested
        elif key not in defaults or value != defaults[key]:
            changes[key] = value
    return changes


def _select_edited_entries(catalog: Config, defaults: Config) -> Config:
    """Return the entries that are edited or use an edited template, with their templates."""
    templates = {
        name: set(re.findall(r"\$\{(\w+)[.}]", json.dumps(entry)))
        for name, entry in catalog.items()
    }
    edited = {name for name in catalog if catalog[name] != defaults.get(name)}
    for _ in catalog:
        edited |= {name for name in catalog if templates[name] & edited}
    required = {name for name in edited if not name.startswith("_")}
    for _ in catalog:
        required |= {template for name in required for template in templates.get(name, ())}
    return {name: entry for name, entry in catalog.items() if name in required}
