"""`include` and `defaults`: what the files add up to, and where their faults are said to be."""

import jsonschema
import pytest

from monitor.config import load_config
from monitor.config.json_schema import json_schema

MAIN = "include: [teams/*.yaml]\n"
MODEL = "models:\n  fraud:\n    predictions: a.csv\n"
HOOK = "channels:\n  ops: {type: webhook, url: 'http://127.0.0.1/'}\n"


def test_a_models_own_key_beats_its_files_default_which_beats_the_main_files(site):
    site.write("monitor.yaml", MAIN + "defaults: {threshold: 0.1, unlabelled: negative, segments: country}\n" + MODEL)
    models = "models: {x: {predictions: x.csv}, y: {predictions: y.csv, threshold: 0.3, segments: []}}"
    site.write("teams/a.yaml", f"defaults: {{threshold: 0.2}}\n{models}")
    found = {name: (m.threshold, m.unlabelled, m.segments) for name, m in load_config(site.config).models.items()}
    assert found == {
        "fraud": (0.1, "negative", ["country"]),
        "x": (0.2, "negative", ["country"]),
        "y": (0.3, "negative", []),
    }


def test_paths_start_at_the_folder_of_the_file_that_writes_them(site):
    site.write("monitor.yaml", MAIN + "defaults: {labels: disputes.csv}\n")
    sources = "[in/*.csv, ../shared/, /data/x.csv, s3://b/x, {url: 'sqlite:///dw.db', table: t}]"
    site.write("teams/a.yaml", f"models: {{x: {{predictions: {sources}}}}}")
    assert [source.name for _, source in load_config(site.config).models["x"].sources] == [
        *("teams/in/*.csv", "shared/", "/data/x.csv", "s3://b/x", "sqlite:///teams/dw.db t", "disputes.csv")
    ]


def test_by_default_a_model_notifies_its_own_files_channels_and_the_shared_ones(site):
    site.write("monitor.yaml", MAIN + MODEL + HOOK)
    site.write("teams/shared.yaml", HOOK.replace("ops", "all"))
    for team in "ab":
        site.write(f"teams/{team}.yaml", MODEL.replace("fraud", team) + HOOK.replace("ops", team))
    config = load_config(site.config)
    assert {name: set(config.channels_of(name)) for name in config.models} == {
        "fraud": {"ops", "all"},
        "a": {"ops", "all", "a"},
        "b": {"ops", "all", "b"},
    }


@pytest.mark.parametrize(
    ("main", "team", "said"),
    [
        ("", MODEL + "    treshold: 1\n", ["a.yaml, line 4, models.fraud.treshold: unknown key"]),
        ("", "models:\n\tfraud: 1\n", ["a.yaml, line 2: not valid YAML"]),
        ("", MODEL + "    notify: nobody\n", ["a.yaml, line 4, models.fraud.notify: 'nobody' is not under"]),
        ("", MODEL + "timezone: UTC\noutput: x\n", ["line 4, timezone: this belongs in", "a.yaml, line 5, output"]),
        ("", "models: {x: {predictions: [7, [], {path: {}}]}}", ["a.yaml, line 1, models.x.predictions[0]"]),
        ("", "defaults: {treshold: 1}\n", ["a.yaml, line 1, defaults.treshold: unknown key. Did you mean"]),
        ("defaults:\n  keep_days: soon\n", MODEL, ["monitor.yaml, line 3, defaults.keep_days: for the model fraud"]),
        (MODEL, "\n" + MODEL, ["a.yaml, line 3, models.fraud: this name is taken", "monitor.yaml, line 3"]),
        (HOOK, HOOK, ["a.yaml, line 2, channels.ops: this name is taken", "monitor.yaml, line 3"]),
        (MODEL, "models: {x: {predictions: a, renamed_from: fraud}}", ["'fraud' is still the name of a model"]),
        ("", None, ["monitor.yaml, line 1, include[0]: no file matches teams/*.yaml"]),
    ],
)
def test_a_fault_names_the_file_and_line_that_it_is_in(site, main, team, said):
    site.write("monitor.yaml", MAIN + main)
    if team:
        site.write("teams/a.yaml", team)
    error = site.call("check", "--no-sources", code=2).stderr
    assert [part for part in said if part not in error] == [], error


def test_the_schema_knows_the_keys_of_defaults():
    jsonschema.validate({"include": "teams/*.yaml", "defaults": {"unlabelled": "negative"}}, json_schema())
    with pytest.raises(jsonschema.ValidationError, match="treshold"):
        jsonschema.validate({"defaults": {"treshold": 1}}, json_schema())
