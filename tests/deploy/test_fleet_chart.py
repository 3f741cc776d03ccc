"""The fleet's chart, and how the library chart lets it in."""

import re
from pathlib import Path

import pytest
import yaml
from rig.charts import container, values
from rig.volumes import Volumes
from support import credentials, wire
from support.programs import free_ports, is_listening, output, serve_until_cleanup
from support.proxy import BINARY, ROOT, holdfast, merged

SHOP = {"name": "shop", "url": "http://shop-holdfast-admin.shops:9490"}
TLS = {"cert_file": "/etc/holdfast/secrets/tls/crt", "key_file": "/etc/holdfast/secrets/tls/key"}


def fleet(config=None, **others):
    return {"config": {"services": [SHOP], **(config or {})}, **others}


def manuals_example(heading):
    section = (ROOT / "docs/kubernetes.md").read_text().partition(f"# {heading}\n")[2]
    return yaml.safe_load(re.search(r"```yml\n(.*?)```", section, re.DOTALL)[1])


def test_its_command_serves_its_probes_and_a_services_status(charts, folder, cleanup, start):
    identity = credentials.secret_identity(folder)
    proxy = start(identity=identity, admin={"operators": {"subjects": ["ada"]}})
    (port,) = free_ports(1)
    addresses = {
        "0.0.0.0:9091": f"127.0.0.1:{port}",
        SHOP["url"]: f"http://127.0.0.1:{proxy.admin_address[1]}",
    }
    manifest = charts.render(fleet({"timeout": "20s"}), "fleet")
    volumes = Volumes(folder, manifest, "test-fleet", "fleet", addresses)
    command = [BINARY, *volumes.command]
    serve_until_cleanup(cleanup, folder / "fleet.log", command, lambda: is_listening(port))
    with wire.Connection(("127.0.0.1", port)) as connection:
        for kind in ("readinessProbe", "livenessProbe"):
            probe = volumes.container[kind]["httpGet"]
            assert (probe["port"], connection.ask("GET", probe["path"]).status) == (9091, 200)
        answer = connection.ask("GET", "/v1/services", credentials.bearer(sub="ada"))
    (service,) = answer.json["services"]
    assert (service["name"], service["reachable"]) == ("shop", True) and service["status"]


def test_its_objects_agree_on_the_port_and_on_tls(charts):
    manifest = charts.render(fleet({"tls": TLS}, port=7000, secrets=["tls"]), "fleet")
    pod = manifest.pod("test-fleet")
    service, policy = manifest.one("Service")["spec"], manifest.one("NetworkPolicy")["spec"]
    assert (
        yaml.safe_load(manifest.one("ConfigMap")["data"]["fleet.yaml"])["listen"] == "0.0.0.0:7000"
    )
    assert [(each["name"], each["targetPort"]) for each in service["ports"]] == [("https", 7000)]
    assert policy["ingress"] == [{"ports": [{"port": 7000}]}]
    assert service["selector"] == policy["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
    probe = container(pod, "fleet")["readinessProbe"]["httpGet"]
    assert (probe["port"], probe["scheme"]) == (7000, "HTTPS")
    assert pod["spec"]["automountServiceAccountToken"] is False


def test_certificates_are_mounted_where_the_values_say(charts, folder):
    authority = Path(credentials.Authority(folder, "company").file).read_text()
    trusting = {"url": "https://shop:9490", "tls": {"ca_file": "/etc/holdfast/configmaps/ca/crt"}}
    other = merged(
        {**trusting, "name": "till"}, {"tls": {"ca_file": "/etc/holdfast/secrets/ca2/crt"}}
    )
    given = fleet({"services": [{**SHOP, **trusting}, other]}, configMaps=["ca"], secrets=["ca2"])
    existing = dict.fromkeys(("ca", "ca2"), {"crt": authority})
    volumes = Volumes(folder, charts.render(given, "fleet"), "test-fleet", "fleet", None, existing)
    assert output(holdfast("check", "--fleet", volumes.command[-1])).startswith("ok")


def test_the_manuals_fleet_can_reach_the_manuals_service(charts, folder):
    given = manuals_example("The fleet console")
    output(charts.helm("lint", "--strict", "fleet", values=given))
    manifest = charts.render(given, "fleet", namespace="holdfast")
    volumes = Volumes(folder, manifest, "test-fleet", "fleet")
    assert output(holdfast("check", "--fleet", volumes.command[-1])).startswith("ok")

    opened = manuals_example("Letting the fleet reach a service")["holdfast"]
    shop = charts.render(values(opened))
    admin = shop.one("Service", "shop-holdfast-admin")["spec"]
    (port,) = admin["ports"]
    assert f"http://shop-holdfast-admin.shops:{port['port']}" in str(given["config"]["services"])
    assert admin["selector"] == shop.pod()["metadata"]["labels"]
    _, rule = shop.one("NetworkPolicy")["spec"]["ingress"]
    (peer,) = rule["from"]
    assert rule["ports"] == [{"port": port["targetPort"]}]
    assert peer["namespaceSelector"]["matchLabels"] == {"kubernetes.io/metadata.name": "holdfast"}
    labels = manifest.pod("test-fleet")["metadata"]["labels"]
    assert peer["podSelector"]["matchLabels"].items() <= labels.items()


REFUSED = {
    "no services": ({}, "missing property 'services'"),
    "typo": (fleet({"timout": "1s"}), "'timout' not allowed"),
    "bad name": (fleet({"services": [{**SHOP, "name": "a/b"}]}), "'a/b' does not match"),
    "same name": (fleet({"services": [SHOP, SHOP]}), "two services are named shop"),
    "own address": (fleet({"listen": "127.0.0.1:1"}), "the chart sets config.listen"),
    "unmounted": (fleet({"tls": TLS}), "Add it to secrets"),
    "mTLS": (fleet({"tls": {**TLS, "client_ca_file": "a"}}), "probes have no certificate"),
    "template": (fleet({"services": {**SHOP, "url": "http://{{ .a }}"}}), "not a template"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_with_the_reason(charts, name):
    given, reason = REFUSED[name]
    result = charts.template(given, "fleet")
    assert result.returncode == 1 and reason in result.stderr, result.stderr
