import pytest

from monitor.config import load_config
from monitor.errors import UsageError

MODEL = "models:\n  fraud:\n    predictions: a.csv\n"
ALIASES = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{name}: &{name} [{','.join([f'*{before}'] * 9)}]\n"
    for before, name in zip("abcdefghij", "bcdefghijk", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL + "    treshold: 0.5\n", "line 4, models.fraud.treshold: unknown key. Did you mean 'threshold'?"),
        (MODEL + "    threshold: 0.5\n    threshold: 0.6\n", 'line 5: found duplicate key "threshold"'),
        (MODEL + "    threshold: high\n", "line 4, models.fraud.threshold: write a number"),
        (MODEL + "    threshold: {2026-13-01: 0.5}\n", "date"),
        (
            MODEL + "    floors:\n      - {metric: recal, min: 0.8}\n",
            "floors[0].metric: 'recal' is not a choice here. Did you mean 'recall'?",
        ),
        (
            MODEL + "    floors: [{metric: recall, min: 80}]\n",
            "floors[0].min: this is a share from 0 to 1. For 80%, write 0.8.",
        ),
        (MODEL + "    floors: [{metric: fpr, max: 0.5%}]\n", "For 0.5%, write 0.005."),
        (MODEL + "    floors: [{metric: recall, min: .nan}]\n", "floors[0].min: this should be"),
        (MODEL + "    floors: [{metric: fpr, min: 0.1}]\n", "takes `max`"),
        (
            MODEL + "    floors: [{metric: recall, min: 0.8, each: country}]\n",
            "add 'country' to this model's `segments`",
        ),
        (
            MODEL + "    floors: [{metric: recall, min: 0.8, notify: [ops]}]\n",
            "floors[0].notify: 'ops' is not under `channels`",
        ),
        (MODEL + "    keep_days: 30\n    maturity_days: 90\n", "line 4, models.fraud.keep_days: this must exceed"),
        (
            MODEL + "    labels: {path: b.csv, where: {status: {nor: void}}}\n",
            "where: give each column a value, a list",
        ),
        (MODEL + "timezone: Europe/Berln\n", "Did you mean 'Europe/Berlin'?"),
        (MODEL + "schedule: hourly\n", "line 4, schedule: 'hourly' is not a cron schedule"),
        (
            MODEL + "database: ${NOT_SET_ANYWHERE}\n",
            "line 4, database: the environment variable NOT_SET_ANYWHERE is not set",
        ),
        ("models:\n  fraud:\n    threshold: 0.5\n", "line 2, models.fraud: `predictions` is missing"),
        ("models:\n\tfraud: 1\n", "line 2: not valid YAML"),
        ("", "`monitor init`"),
        pytest.param("models: " + "[" * 100_000, "levels", id="nested"),
        pytest.param(ALIASES, "limit", id="aliases"),
        pytest.param("#" * 3_000_000, "limit", id="huge"),
    ],
)
def test_a_wrong_config_names_the_place_and_the_fix_and_touches_nothing(site, text, message):
    site.write("monitor.yaml", text)
    assert message in site.call("run", code=2).stderr
    assert [path.name for path in site.folder.iterdir()] == ["monitor.yaml"]


def test_yaml_is_version_1_2_and_paths_start_at_the_configs_folder(site):
    config = load_config(site.write("monitor.yaml", MODEL + "    positive: [no, 12:30, 1.0]\n    floors:\n"))
    assert config.models["fraud"].positive == ["no", "12:30", "1"]
    assert config.output == site.folder / "reports"


def test_a_password_from_the_environment_may_hold_any_character_and_is_never_shown(site, monkeypatch):
    from tests.servers import free_port

    monkeypatch.setenv("PASSWORD", "p@ss/w:rd #1")
    site.write("monitor.yaml", MODEL + f"database: postgresql://me:${{PASSWORD}}@127.0.0.1:{free_port()}/db\n")
    with site.open() as monitor:
        assert monitor.database.url.password == "p@ss/w:rd #1"
    error = site.call("run", code=1).stderr
    assert "me:***@127.0.0.1" in error
    assert "w:rd" not in error


def test_a_missing_config_says_how_to_get_one(tmp_path):
    with pytest.raises(UsageError, match="monitor init"):
        load_config(tmp_path / "monitor.yaml")


@pytest.mark.parametrize(
    ("keys", "segments", "column"),
    [
        ({"segments": "country"}, ["country"], None),
        ({"segments": ["country", "Model_Version"]}, ["country", "Model_Version"], "Model_Version"),
        ({"version": "none", "segments": "version"}, ["version"], None),
        ({"version": "build"}, ["build"], "build"),
        ({"version": "build", "segments": "version"}, ["version", "build"], "build"),
        ({"version": "build", "segments": ["Build"]}, ["Build"], "Build"),
    ],
)
def test_the_version_column_is_a_segment_and_is_found_by_its_usual_names(site, keys, segments, column):
    site.configure(**keys)
    model = load_config(site.config).models["fraud"]
    assert (model.segments, model.version_column) == (segments, column)
