"""Helm, on a copy of the charts, and on a chart that passes any workload through the library."""

import json
import os
import shutil

import yaml
from support import credentials
from support.programs import attempt, output
from support.proxy import ROOT, merged


RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
LABELS = {"app": "shop"}
LEAST = {"upstreamPort": 8081, "config": {"pdp": {"url": "http://127.0.0.1:8181/v1/data/a"}}}
SQLITE = {"store": {"type": "sqlite"}}
POSTGRES = {"store": {"type": "postgres", "postgres": {"existingSecret": "database"}}}
PROMETHEUS = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
MONITORED = {
    "networkPolicy": {"adminFrom": [PROMETHEUS]},
    "podMonitor": {"enabled": True},
    "prometheusRule": {"enabled": True},
}
IDENTIFIED = {"identity": {"api_keys_file": "keys"}, "upstream": {"trusts_headers": True}}
SHOP = {"name": "shop", "service": "shops/shop", "url": "http://shop-holdfast-admin.shops:9490"}
STAFF = {"issuer": credentials.ISSUER, "audience": credentials.AUDIENCE}
FLEET_KEY = "fleet-key"


def workload(kind="Deployment", pod=None, app=None, **spec):
    container = {
        "name": "app",
        "image": "localhost/shop",
        "ports": [{"name": "http", "containerPort": 8081}],
        "securityContext": RESTRICTED,
        **(app or {}),
    }
    template = {"metadata": {"labels": LABELS}, "spec": {"containers": [container], **(pod or {})}}
    spec = {"replicas": 1, "selector": {"matchLabels": LABELS}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "shop"}, "spec": spec}


def values(holdfast=None, around=None, **others):
    """For the chart `any`: `holdfast` changes the least that works, and `around` is the workload."""
    text = around if isinstance(around, str) else json.dumps(around or workload())
    return {"holdfast": merged(LEAST, holdfast or {}), "workload": text, **others}


def fleet(config=None, secrets=(), **others):
    """For the fleet's chart: `config` replaces keys of the least that works."""
    least = {
        "identity": {"jwt": [STAFF]},
        "signing_key_file": f"/etc/holdfast/secrets/{FLEET_KEY}/fleet.key",
        "services": [SHOP],
    }
    return {"config": {**least, **(config or {})}, "secrets": [FLEET_KEY, *secrets], **others}


class Manifest:
    def __init__(self, text):
        self.text = text
        self.objects = [each for each in yaml.safe_load_all(text) if each]

    def all(self, *kinds):
        return [each for each in self.objects if each["kind"] in kinds]

    def one(self, kind, name=None):
        (found,) = [each for each in self.all(kind) if name in (None, each["metadata"]["name"])]
        return found

    def pod(self, name="shop"):
        workloads = self.all("Deployment", "StatefulSet")
        (found,) = [each for each in workloads if each["metadata"]["name"] == name]
        return found["spec"]["template"]


def container(pod, name="holdfast"):
    every = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    (found,) = [each for each in every if each["name"] == name]
    return found


class Charts:
    def __init__(self, folder, source=ROOT / "charts"):
        self.folder = folder
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        stale = shutil.ignore_patterns("charts", "Chart.lock")
        shutil.copytree(source, folder, ignore=stale, dirs_exist_ok=True)
        (folder / "any/templates").mkdir(parents=True)
        shutil.copy(folder / "example/Chart.yaml", folder / "any")
        (folder / "any/templates/workload.yaml").write_text(
            '{{ include "holdfast.protect" (list . .Values.workload) }}'
        )
        for name in ("example", "any"):
            output(self.helm("dependency", "build", "--skip-refresh", name))

    def helm(self, *arguments, values=None):
        command = ["helm", *arguments, *(["--values", "-"] if values else [])]
        return attempt(*command, input=json.dumps(values), cwd=self.folder, env=self.environment)

    def template(self, values=None, chart="any", kubernetes="1.34.0", namespace="shops"):
        where = ["--namespace", namespace, "--kube-version", kubernetes]
        return self.helm("template", "test", chart, *where, values=values)

    def render(self, *arguments, **options):
        return Manifest(output(self.template(*arguments, **options)))
