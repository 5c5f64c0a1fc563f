from unittest.mock import Mock

import pytest
from omegaconf import OmegaConf
from projects import ROOT

from ccsn_eos_kedro.config import loader
from ccsn_eos_kedro.config.loader import ValidatingConfigLoader
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.settings import CONFIG_LOADER_ARGS


def create_loader(params="", env="base", conf=ROOT / "conf"):
    overrides = OmegaConf.to_container(OmegaConf.from_dotlist(params.split(",") if params else []))
    return ValidatingConfigLoader(conf, env, overrides, **CONFIG_LOADER_ARGS)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("sead=1", "sead: no such parameter"),
        ("evaluation.repeat=1", "evaluation.repeat: no such parameter"),
        ("models.rf.value.a=1", "models.rf.value: no such parameter"),
        ("evaluation.repeats=0", r"evaluation.repeats: .* \(got 0\)"),
        ("evaluation.models=smv", "evaluation.models: 'smv' is not under models"),
        ("appendix_sweeps.model=smv", "appendix_sweeps.model: 'smv'"),
        ("tuning.max_cells=0", "tuning.max_cells"),
        ("compute.n_jobs=0", "compute.n_jobs"),
        ("seed=-1", "seed"),
        ("data_engineering.test_fraction=1", "data_engineering.test_fraction"),
        *((f"study={name}", "study") for name in ("../x", "/tmp/x", "..", "a/b", "_earlier")),
    ],
)
def test_invalid_parameter_is_rejected_by_name(params, message):
    with pytest.raises(InputError, match=message):
        create_loader(params)["catalog"]


def test_paper_environment_has_the_papers_protocol():
    paper, base = create_loader(env="paper")["parameters"], create_loader()["parameters"]
    assert (paper["study"], paper["evaluation"]["repeats"], paper["tuning"]["max_cells"]) == (
        "paper",
        100,
        1,
    )
    assert base["published"] is None


def test_catalog_interpolates_study_and_compute():
    config = create_loader("study=2027,compute.n_jobs=3,evaluation.models=rf svm rf")
    assert config["catalog"]["table_{number}"]["path"] == "data/08_reporting/2027/table_{number}"
    assert config["catalog"]["workers"]["n_jobs"] == 3
    assert config["parameters"]["evaluation"]["models"] == ["rf", "svm"]


@pytest.fixture
def load_files(tmp_path):
    """Write files to an otherwise empty conf/, and return its loader."""

    def load(files, params="", env=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return create_loader(params, env, tmp_path)

    return load


@pytest.mark.parametrize("env", [path.name for path in ROOT.glob("conf/*/")])
def test_empty_directory_has_every_packaged_environment(load_files, env):
    packaged = create_loader(env="base" if env == "local" else env)
    for key in ("parameters", "catalog"):
        assert load_files({}, env=env)[key] == packaged[key]


def test_later_layer_overrides_earlier_layer(load_files):
    files = {
        "base/parameters.yml": "{seed: 7, study: mine, evaluation: {repeats: 3}}",
        "paper/parameters.yml": "evaluation: {repeats: 50}",
    }
    parameters = load_files(files, "tuning.folds=3", "paper")["parameters"]
    assert (parameters["seed"], parameters["study"]) == (7, "paper")
    assert (parameters["evaluation"]["repeats"], parameters["tuning"]["folds"]) == (50, 3)


def test_unset_removes_a_default_key(load_files):
    files = {"local/parameters.yml": "models: {nb: {grid: <unset>}}"}
    assert load_files(files)["parameters"]["models"]["nb"]["grid"] == {}


def test_globals_resolve_in_parameters_and_catalog(load_files):
    config = load_files(
        {
            "local/globals.yml": "{cores: 3, results: elsewhere}",
            "local/parameters.yml": "compute:\n  n_jobs: ${globals:cores}",
        }
    )
    assert config["catalog"]["workers"]["n_jobs"] == config["parameters"]["compute"]["n_jobs"] == 3
    assert config["catalog"]["study"]["path"] == "elsewhere/local"


def test_params_accept_only_parameters_and_interpolated_names(load_files):
    files = {
        "local/catalog.yml": "raw_waveforms:\n  filepath: ${runtime_params:file,a.csv}",
        "local/parameters.yml": "seed: ${runtime_params:my.number,0}",
    }
    for file in ("a.csv", "b.csv"):
        config = load_files(files, f"file={file},my.number=4")
        assert config["catalog"]["raw_waveforms"] == {"filepath": file}
        assert config["parameters"]["seed"] == 4
    with pytest.raises(InputError, match="flie: no such parameter"):
        load_files(files, "flie=b.csv")["catalog"]


@pytest.mark.parametrize("name", ["sn [v2]", "what?", "*", ".hidden"])
def test_directory_name_is_not_a_glob_pattern(tmp_path, name):
    (tmp_path / name / "conf/local/parameters").mkdir(parents=True)
    (tmp_path / name / "conf/local/parameters/mine.yml").write_text("seed: 7")
    assert create_loader(env=None, conf=tmp_path / name / "conf")["parameters"]["seed"] == 7


@pytest.mark.parametrize("name", ["1.10", "010", "2027", "1e3", "1_000", "0x10"])
def test_numeric_study_name_is_preserved(load_files, name):
    files = {"local/parameters.yml": f"\ufeff# Λ\r\nstudy: {name}  # mine\r\nseed: 010"}
    assert [load_files(files)["parameters"][key] for key in ("study", "seed")] == [name, 10]


def test_study_name_parsed_as_float_is_rejected():
    with pytest.raises(InputError, match=r"study: .* \(got 1.1\)"):
        create_loader("study=1.10")["parameters"]


def test_angle_is_not_parsed_as_sexagesimal_number(load_files):
    entry = load_files({"local/catalog.yml": "event: {ra: 17:45:40, dec: -29:00:28.1}"})["catalog"]
    assert entry["event"] == {"ra": "17:45:40", "dec": "-29:00:28.1"}


LOCAL_FILES = {
    "local/catalog.yml": "{observed_signals: {type: mine}, raw_waveforms: {type: mine}}",
    "local/parameters.yml": "{seed: 7, study: mine, compute: {n_jobs: 3}}",
    "local/credentials.yml": "store: {key: dummy}",
}


@pytest.mark.parametrize(
    ("env", "seed", "ignored_names"),
    [("dimmelmeier", 7, "'study'"), ("richers", 7, "'study'"), ("paper", 0, "'seed', 'study'")],
)
def test_environment_applies_local_values_and_logs_them(
    load_files, monkeypatch, env, seed, ignored_names
):
    warnings = []
    monkeypatch.setattr("ccsn_eos_kedro.config.loader.logger.warning", warnings.append)
    config = load_files(LOCAL_FILES, env=env)
    parameters, catalog = config["parameters"], config["catalog"]
    assert catalog["observed_signals"] == {"type": "mine"}
    assert catalog["raw_waveforms"] == create_loader(env=env)["catalog"]["raw_waveforms"]
    assert (parameters["study"], parameters["seed"], catalog["workers"]["n_jobs"]) == (env, seed, 3)
    assert config["credentials"] == {"store": {"key": "dummy"}}
    for fragment in (
        "takes 'observed_signals' from",
        "its own 'raw_waveforms',",
        f"its own {ignored_names},",
    ):
        assert sum(fragment in line for line in warnings) == 1


@pytest.mark.parametrize(
    "name",
    ["catalog.yml", "local/params.yml", "local/Catalog.yml", "local/catalog.yml.txt"],
)
def test_misnamed_file_is_rejected(load_files, name):
    with pytest.raises(InputError, match=f"{name} would not be read"):
        load_files({name: "seed: 1"})


def test_misspelt_entry_is_rejected_and_unused_entry_is_accepted(load_files):
    with pytest.raises(InputError, match="Did you mean 'raw_waveforms'"):
        load_files({"local/catalog.yml": "raw_waveform: {type: mine}"})["catalog"]
    assert (
        "raw_waveforms_old" in load_files({"local/catalog.yml": "raw_waveforms_old: {}"})["catalog"]
    )


def test_each_file_is_parsed_and_validated_once(load_files, monkeypatch):
    quote, validate = (
        Mock(wraps=loader.quote_ambiguous_scalars),
        Mock(wraps=loader.validate_parameters),
    )
    monkeypatch.setattr(loader, loader.quote_ambiguous_scalars.__name__, quote)
    monkeypatch.setattr(loader, loader.validate_parameters.__name__, validate)
    config = load_files({"local/parameters.yml": "seed: 7"}, "tuning.folds=3")
    for key in 2 * ["catalog", "credentials", "parameters"]:
        config[key].clear()  # A caller's edit must not reach the next caller.
    assert config["parameters"]["seed"] == 7
    assert "raw_waveforms" in config["catalog"]
    paths = [call.args[1] for call in quote.call_args_list]
    assert len(paths) == len(set(paths)) > 10
    assert validate.call_count == 1


def test_assigned_globals_replace_the_loaded_ones(load_files):
    config = load_files({})
    assert config["catalog"]["study"]["path"] == "data/08_reporting/local"
    config["globals"] = config["globals"] | {"results": "output"}
    assert config["catalog"]["study"]["path"] == "output/local"
