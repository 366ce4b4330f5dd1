"""The manual's examples run, and it names every command and key."""

import inspect
import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from monitor.cli import main
from monitor.config import load_config
from monitor.config.json_schema import json_schema
from tests.guides import BLOCK, ROOT, follow, run_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
EXAMPLES = [
    pytest.param(text, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text()))
    if language == "yaml"
] + [pytest.param(path.read_text(), id=path.name) for path in sorted((ROOT / "config").glob("*.yaml"))]


@pytest.mark.parametrize("text", EXAMPLES)
def test_each_example_config_loads_and_fits_the_schema(tmp_path, monkeypatch, text):
    config, model = YAML(typ="safe", pure=True).load(text), {"predictions": "scores.csv"}
    if text.startswith("# in a model"):
        config = {"models": {"example": model | config}}
    elif text.startswith("# at the top level"):
        config = {"models": {"example": model}} | config
    YAML(typ="safe", pure=True).dump(config, tmp_path / "monitor.yaml")
    for name in re.findall(r"\$\{(\w+)\}", text):
        whole_value = re.search(rf"""(url|heartbeat): ["']?\$\{{{name}\}}""", text)
        monkeypatch.setenv(name, "https://hooks.example.com/example" if whole_value else "0123456789abcdef" * 2)
    assert load_config(tmp_path / "monitor.yaml").models
    jsonschema.validate(_text_keys(config), json_schema())


def _text_keys(value):
    if isinstance(value, dict):
        return {str(key): _text_keys(inner) for key, inner in value.items()}
    return [_text_keys(inner) for inner in value] if isinstance(value, list) else value


def test_the_schema_refuses_a_mistyped_key():
    with pytest.raises(jsonschema.ValidationError, match="treshold"):
        jsonschema.validate({"models": {"a": {"predictions": "a.csv", "treshold": 1}}}, json_schema())


def test_every_key_is_in_the_manual():
    schema = json_schema()
    sections = [schema, *(section.get("anyOf", [section])[0] for section in schema["$defs"].values())]
    keys = {key for section in sections for key in section["properties"]}
    assert [key for key in sorted(keys) if not re.search(rf"`{key}`|\b{key}: ", MANUAL)] == []


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_help_and_is_in_the_manual(name):
    assert inspect.cleandoc(main.commands[name].help)
    assert f"monitor {name}" in MANUAL


def test_every_option_that_the_manual_gives_to_a_command_exists():
    for name, rest in re.findall(r"(?:^|`|\$ )monitor ([a-z][a-z-]+)([^`\n#|]*)", MANUAL, re.MULTILINE):
        known = {flag for option in main.commands[name].params for flag in option.opts} | {"--help"}
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= known, f"monitor {name}{rest}"


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in _anchors(target)), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_getting_started_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    follow("getting-started.md", "2026-03-03T09:00")
    assert capsys.readouterr().out.split() == ["True", "[]", "tp", "fn", "recall", "0", "3", "2", "0.6"]
    assert Path("reports/card-fraud.html").exists()


def test_the_runbook_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_command("monitor demo .", "2026-09-15T10:00")
    follow("runbook.md", "2026-09-15T10:00")


@pytest.mark.parametrize("name", ["card-fraud.md", "spam.md"])
def test_a_worked_guide_prints_what_it_shows_and_ends_with_its_incident_resolved(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(name)
    alerts = json.loads(run_command("monitor alerts --format json"))
    assert [alert["resolution"].partition(":")[0] for alert in alerts] == ["Recall has recovered"]
