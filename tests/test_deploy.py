"""The files under deploy/ agree with the product and with each other. `.ci/image` runs the image's commands."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from monitor.cli import main
from monitor.config import load_config

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
CONFIG_MAP, DEPLOYMENT, _ = YAML(typ="safe", pure=True).load_all(DEPLOY / "kubernetes.yaml")


def test_the_image_is_given_every_file_that_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    setuptools = project["tool"]["setuptools"]
    folders = {setuptools.get("package-dir", {}).get(name, name).split(".")[0] for name in setuptools["packages"]}
    needed = {"pyproject.toml", project["project"]["readme"], *folders}
    copied = {name for line in re.findall(r"^COPY ([^-].*)", DOCKERFILE, re.MULTILINE) for name in line.split()[:-1]}
    allowed = set(re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE))
    assert copied == allowed == {name for name in needed if (ROOT / name).exists()}


def test_every_subpackage_is_installed():
    """An editable install finds one that is not listed, and a wheel does not."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("monitor/**/*.py")} <= set(listed)


def test_the_pod_runs_as_the_images_user_on_its_port_with_a_config_that_loads(tmp_path, monkeypatch):
    pod = DEPLOYMENT["spec"]["template"]["spec"]
    assert "USER {runAsUser}:{runAsGroup}\n".format(**pod["securityContext"]) in DOCKERFILE
    monkeypatch.setenv("DATABASE_URL", "postgresql://monitor@127.0.0.1/monitor")
    monkeypatch.setenv("MONITOR_PASSWORD", "a long password")
    (tmp_path / "monitor.yaml").write_text(CONFIG_MAP["data"]["monitor.yaml"])
    serve = load_config(tmp_path / "monitor.yaml").serve
    assert serve.password and serve.port == pod["containers"][0]["ports"][0]["containerPort"]


@pytest.mark.parametrize(
    "words",
    [
        json.loads(re.findall(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[0]),
        *map(shlex.split, re.findall(r"run: monitor (.*)", (DEPLOY / "github-actions.yaml").read_text())),
        *map(shlex.split, re.findall(r'bin/monitor (.*)"', (DEPLOY / "airflow_dag.py").read_text())),
    ],
    ids=lambda words: words[0],
)
def test_each_recipes_command_parses(words):
    name, *arguments = words
    assert main.commands[name].make_context(name, arguments).params["config"].endswith("monitor.yaml")
