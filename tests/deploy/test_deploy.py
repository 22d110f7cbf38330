"""What can be checked of deploy/ without a Docker engine or a cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from kubernetes_validate import validate

from streamproc.analysis.generate import Population
from streamproc.settings import Settings
from streamproc.settings.declare import declarations, variable
from tests.serving import Service, eventually

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
SETTINGS = {variable(name): name for name in declarations(Settings)}


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


RULES = [rule for group in load("prometheus/alerts.yml")["groups"] for rule in group["rules"]]
PANELS = json.loads((DEPLOY / "grafana/dashboards/streamproc.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel.get("targets", ())]
KUSTOMIZATION = load("kubernetes/kustomization.yaml")
POD = load("kubernetes/deployment.yaml")["spec"]["template"]["spec"]


def call(program, *arguments, **options):
    if not shutil.which(program) and not os.environ.get("CI"):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """deploy/, with new secrets."""
    folder = tmp_path_factory.mktemp("checkout") / "deploy"
    shutil.copytree(DEPLOY, folder, ignore=shutil.ignore_patterns(".env"))
    call(folder / "secrets.sh")
    return folder


@pytest.fixture(scope="module")
def secrets(copy):
    return dict(line.split("=") for line in (copy / ".env").read_text().splitlines())


@pytest.fixture(scope="module")
def service(tmp_path_factory, secrets):
    with Service(tmp_path_factory.mktemp("service"), env=secrets, publish_every="100ms") as running:
        yield running


def test_secrets_are_private_distinct_and_never_replaced(copy, secrets):
    before = (copy / ".env").read_text()
    assert (copy / ".env").stat().st_mode & 0o077 == 0
    assert len(set(secrets.values())) == len(secrets)
    assert subprocess.run(copy / "secrets.sh", capture_output=True).returncode != 0
    assert (copy / ".env").read_text() == before


def test_each_variable_and_flag_that_is_named_exists():
    files = [path for path in DEPLOY.rglob("*") if path.is_file() and path.name != ".env"]
    named = {name for path in files for name in re.findall(r"STREAMPROC_[A-Z_]+", path.read_text())}
    assert "STREAMPROC_BROKER" in named
    assert named <= set(SETTINGS)
    flags = set(re.findall(r"`--([a-z-]+)", (ROOT / "docs/operations.md").read_text()))
    assert flags and {variable(flag.replace("-", "_")) for flag in flags} <= set(SETTINGS)


def test_compose_gives_each_worker_valid_settings_and_publishes_on_loopback_alone(copy):
    services = json.loads(
        call("docker-compose", "--file", copy / "compose.yaml", "config", "--format", "json")
    )["services"]
    assert {port["host_ip"] for each in services.values() for port in each["ports"]} == {"127.0.0.1"}
    for target in load("prometheus/prometheus.yml")["scrape_configs"][0]["static_configs"][0]["targets"]:
        given = services[target.partition(":")[0]]["environment"]
        settings = Settings.of(**{SETTINGS[name]: value for name, value in given.items()})
        assert settings.advertise_url == f"http://{target}"
        assert f"//{settings.broker}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
        assert settings.peer_token and settings.erasure_key
    mounts = [mount for each in services.values() for mount in each.get("volumes", ())]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")


@pytest.mark.parametrize("name", KUSTOMIZATION["resources"])
@pytest.mark.parametrize("version", ["1.28", "1.34"])
def test_manifests_fit_the_schemas_of_kubernetes(name, version):
    assert validate(load(f"kubernetes/{name}"), version, strict=True) == version


def test_the_manifests_name_this_version_and_valid_settings():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert KUSTOMIZATION["images"][0]["newTag"] == version
    given = dict(line.split("=") for line in KUSTOMIZATION["configMapGenerator"][0]["literals"])
    assert Settings.of(**{SETTINGS[name]: value for name, value in given.items()}).broker


def test_probes_pass_with_no_token_under_the_pods_own_name(service):
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        path = POD["containers"][0][probe]["httpGet"]["path"]
        assert service.get(path, headers={"Host": "pod.example:6066"}).status == 200


def test_the_images_build_can_run_its_kernels(tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    call("sh", DEPLOY / "compile-kernels.sh", env={"PATH": path, "TMPDIR": str(tmp_path)})
    assert list(tmp_path.glob("*/events.csv"))


def test_the_images_health_check_passes(service):
    command = json.loads(re.search(r"^ +CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1])
    call(sys.executable, *command[1:], env={"STREAMPROC_PORT": str(service.port)})


def test_each_metric_and_label_that_is_named_exists(service, secrets):
    def published():
        samples = service.metrics(token=secrets["STREAMPROC_METRICS_TOKEN"])
        return samples["streamproc_publish_delay_seconds_count"] and samples

    service.send(Population(users=5).frame().write_ndjson().encode(), token=secrets["STREAMPROC_WRITE_TOKEN"])
    samples = eventually(published)
    for query in QUERIES + [rule["expr"] for rule in RULES]:
        names = set(re.findall(r"\b(?:streamproc|process)_\w+", query))
        used = [sample for sample in samples if sample.partition("{")[0] in names]
        assert {sample.partition("{")[0] for sample in used} == names, query
        labels = {"job", *re.findall(r'(\w+)="', " ".join(used))}
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        assert {*grouped, *re.findall(r'(\w+)="', query)} <= labels, query


def test_prometheus_takes_its_configuration_and_each_alert_fires_when_it_should():
    call("promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")
    call("promtool", "test", "rules", DEPLOY / "prometheus/alerts.test.yml")
    for alert in (rule["alert"] for rule in RULES if "alert" in rule):
        assert f'"{alert}"' in (DEPLOY / "prometheus/alerts.test.yml").read_text()
        assert f"`{alert}`" in (ROOT / "docs/operations.md").read_text()


def test_the_dashboards_queries_are_promql(tmp_path):
    rules = [
        {"record": f"query{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(QUERIES)
    ]
    (path := tmp_path / "rules.yml").write_text(
        yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]})
    )
    assert f"{len(QUERIES)} rules found" in call("promtool", "check", "rules", path)
