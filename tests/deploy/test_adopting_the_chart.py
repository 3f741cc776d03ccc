"""The manual's steps, on the chart that `helm create` makes."""

import shutil

import pytest
from rig.charts import LEAST, container
from support.programs import output

WRAPPED = """{{{{- define "shop.deployment" }}}}
{}{{{{- end }}}}
{{{{ include "holdfast.protect" (list . (include "shop.deployment" .)) }}}}
"""
HOLDFAST = {**LEAST, "rules": "{version: a, public: GET /}"}


@pytest.fixture(scope="module")
def shop(charts):
    output(charts.helm("create", "shop"))
    chart = charts.folder / "shop"
    shutil.copytree(charts.folder / "any/charts", chart / "charts", dirs_exist_ok=True)
    (chart / "templates/service.yaml").unlink()
    deployment = chart / "templates/deployment.yaml"
    deployment.write_text(WRAPPED.format(deployment.read_text()))
    return "shop"


def test_its_default_port_is_not_left_outside_the_proxy(charts, shop):
    assert "shop declares 80, which" in charts.template({"holdfast": HOLDFAST}, shop).stderr


@pytest.mark.parametrize("enabled, target", [(True, 8480), (False, 8081)])
def test_its_ingress_and_its_route_still_lead_to_the_pod(charts, shop, enabled, target):
    routed = {
        "service": {"port": 8081},
        "ingress": {"enabled": True},
        "httpRoute": {"enabled": True},
    }
    manifest = charts.render({"holdfast": {**HOLDFAST, "enabled": enabled}, **routed}, shop)
    (path,) = manifest.one("Ingress")["spec"]["rules"][0]["http"]["paths"]
    backend = path["backend"]["service"]
    (route,) = manifest.one("HTTPRoute")["spec"]["rules"][0]["backendRefs"]
    ports = manifest.one("Service", backend["name"])["spec"]["ports"]
    targets = {each["port"]: each["targetPort"] for each in ports}
    assert targets == {80: target, backend["port"]["number"]: target, route["port"]: target}
    assert len({each["name"] for each in ports}) == 2
    probe = container(manifest.pod("test-shop"), "shop")["livenessProbe"]["httpGet"]
    assert probe["port"] == (8480 if enabled else "http")
