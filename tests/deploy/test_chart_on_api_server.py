"""What a real API server makes of the charts, in a namespace that enforces "restricted"."""

import pytest
from rig.charts import MONITORED, POSTGRES, SQLITE, container, fleet, values, workload
from support.programs import output
from support.proxy import ROOT

DRY_RUN = "--dry-run=server"
VARIANTS = {
    "no store": values(),
    "classic": values({"sidecar": "classic", **SQLITE}),
    "replicas": values({**POSTGRES, "secrets": ["a.b", "c"]}, workload(replicas=3)),
    "stateful set": values(SQLITE, workload("StatefulSet", serviceName="shop")),
    "assigned user": values({**SQLITE, "runAsUser": None}),
    "most options": values(
        {
            "image": {"digest": "sha256:" + "0" * 64},
            "bindAddress": "::",
            "existingRulesConfigMap": "owners-rules",
            "store": {"type": "sqlite", "sqlite": {"accessMode": "ReadWriteOncePod"}},
            "service": {"type": "NodePort", "name": "front", "annotations": {"a": "b"}},
            "adminService": {"enabled": True},
            "networkPolicy": {
                **MONITORED["networkPolicy"],
                "proxyFrom": [{"podSelector": {}}],
                "otherPorts": [{"port": 9102, "from": [{"podSelector": {}}]}],
            },
            "env": [{"name": "REGION", "value": "eu"}],
            "volumeMounts": [{"name": "trust", "mountPath": "/etc/trust"}],
        },
        workload(pod={"volumes": [{"name": "trust", "configMap": {"name": "trust"}}]}),
    ),
}


@pytest.fixture
def namespace(cluster):
    return cluster.restricted_namespace()


@pytest.fixture
def helm(charts, cluster, namespace):
    where = ["--kubeconfig", cluster.kubeconfig, "--namespace", namespace]
    return lambda given, *flags: charts.helm(
        "upgrade", "--install", "test", "any", *where, *flags, values=given
    )


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_is_accepted(charts, cluster, namespace, name):
    manifest = charts.render(VARIANTS[name], namespace=namespace)
    accepted = output(cluster.apply(namespace, manifest.text, DRY_RUN))
    assert accepted.count("created") == len(manifest.objects) >= 4


def test_the_example_and_the_plain_snippet_are_accepted(charts, cluster, namespace):
    output(charts.helm("lint", "--strict", "example"))
    example = charts.render(chart="example", namespace=namespace).text
    for text in (example, (ROOT / "charts/plain/sidecar.yaml").read_text()):
        assert "deployment.apps/" in output(cluster.apply(namespace, text, DRY_RUN))


def test_the_namespace_refuses_what_is_not_restricted(charts, cluster, namespace):
    lax = values(around=workload(app={"securityContext": {}}))
    result = cluster.apply(namespace, charts.render(lax, namespace=namespace).text, DRY_RUN)
    assert result.returncode != 0 and 'violate PodSecurity "restricted' in result.stderr


def test_the_pod_is_admitted_and_only_the_application_gets_its_token(charts, cluster, namespace):
    template = charts.render(values(SQLITE)).pod()
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": template["spec"]}
    output(cluster.apply(namespace, pod))
    admitted = cluster.get(namespace, "pod/a")

    def has_token(name):
        mounts = container(admitted, name)["volumeMounts"]
        return any(mount["name"].startswith("kube-api-access") for mount in mounts)

    assert (has_token("app"), has_token("holdfast")) == (True, False)


def test_a_running_deployment_can_gain_sqlite_and_its_claim_outlives_the_release(
    helm, charts, cluster, namespace
):
    def strategy_after(given):
        output(helm(given))
        return cluster.get(namespace, "deploy/shop")["spec"]["strategy"]

    assert strategy_after(values())["rollingUpdate"]["maxSurge"] == "25%"
    assert strategy_after(values(SQLITE))["rollingUpdate"]["maxSurge"] == 0
    assert strategy_after(values(SQLITE)) == {"type": "Recreate"}
    output(charts.helm("uninstall", "test", "--kubeconfig", cluster.kubeconfig, "-n", namespace))
    (left,) = cluster.get(namespace, "deploy,pvc")["items"]
    assert left["kind"] == "PersistentVolumeClaim"
    assert "deletionTimestamp" not in left["metadata"]


def test_an_upgrade_may_not_leave_a_store_behind_unless_told_to(helm):
    output(helm(values(SQLITE)))
    output(helm(values({**SQLITE, "image": {"tag": "next"}})))
    other_claim = {"volume": {"persistentVolumeClaim": {"claimName": "other"}}}
    for change in (
        {},
        POSTGRES,
        {**SQLITE, "enabled": False},
        {**SQLITE, "config": {"service": "renamed"}},
        {"store": {"type": "sqlite", "sqlite": other_claim}},
    ):
        assert "would leave behind the requests kept in sqlite" in helm(values(change)).stderr
    output(helm(values({"store": {**POSTGRES["store"], "abandonPrevious": True}})))


def test_rules_edited_by_hand_stop_an_upgrade_until_it_is_forced(helm, cluster, namespace):
    given, name = values({"rules": "version: a"}), "configmap/shop-holdfast-rules"
    output(helm(given))
    edit = '{"data": {"rules.yaml": "version: by-hand"}}'
    output(cluster.kubectl("patch", "-n", namespace, name, "--patch", edit))
    assert "conflict" in helm(given).stderr
    output(helm(given, "--force-conflicts"))
    assert cluster.get(namespace, name)["data"] == {"rules.yaml": "version: a"}


def test_the_fleet_is_installed_and_new_settings_roll_it(charts, cluster, namespace):
    def pod_after(timeout):
        given = fleet({"timeout": timeout}, ["a.b"])
        text = charts.render(given, "fleet", namespace=namespace).text
        output(cluster.apply(namespace, text, DRY_RUN))
        where = ["--kubeconfig", cluster.kubeconfig, "--namespace", namespace]
        output(charts.helm("upgrade", "--install", "test", "fleet", *where, values=given))
        return cluster.get(namespace, "deploy/test-fleet")["spec"]["template"]

    assert pod_after("1s") != pod_after("2s")


def test_sqlite_is_refused_under_an_autoscaler_that_is_already_there(helm, cluster, namespace):
    def add_autoscaler(name):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        spec = {"scaleTargetRef": target, "maxReplicas": 3}
        kind = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
        output(cluster.apply(namespace, {**kind, "metadata": {"name": name}, "spec": spec}))

    add_autoscaler("unrelated")
    output(helm(values(SQLITE)))
    add_autoscaler("shop")
    assert "SQLite cannot serve the autoscaler shop" in helm(values(SQLITE)).stderr


@pytest.mark.parametrize("discovers", [False, True])
def test_its_service_account_tokens_identify_callers(cluster, start, folder, upstream, discovers):
    namespace = cluster.restricted_namespace()

    def token(*flags):
        return output(
            cluster.kubectl("create", "token", "default", "-n", namespace, *flags)
        ).strip()

    (folder / "own.token").write_text(token())
    issuer = {
        "issuer": cluster.url,
        "audience": "exports",
        "tenant_claim": ["kubernetes.io", "namespace"],
        "tls": {"ca_file": str(cluster.folder / "apiserver.crt")},
        "token_file": "own.token",
        "timeout": "20s",
        **({} if discovers else {"jwks_url": cluster.url + "/openid/v1/jwks"}),
    }
    proxy = start(identity={"jwt": [issuer]})
    tokens = [token("--audience", "exports"), token()]
    assert [proxy.get("/a", {"Authorization": f"Bearer {t}"}).status for t in tokens] == [200, 401]
    (received,) = upstream.requests
    assert received["holdfast-subject"] == f"system:serviceaccount:{namespace}:default"
    assert received["holdfast-tenant"] == namespace
