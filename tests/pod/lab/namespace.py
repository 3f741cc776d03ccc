"""One check's namespace: what it installs there, and how a caller reaches that."""

import json

from rig.charts import container, values, workload
from support import credentials, keeping
from support.opa import DECISION
from support.programs import output
from support.proxy import merged

from .caller import Address
from .guest import LOGS
from .waiting import eventually

ISSUER = {"issuer": credentials.ISSUER, "audience": credentials.AUDIENCE}
READY = {"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 2, "timeoutSeconds": 5}


def rules(**changes):
    """Those of `support.keeping`, as the chart takes them."""
    return json.dumps({"version": "a", "public": ["GET /healthz"], **keeping.rules(), **changes})


def application(config="http", probe=READY, hooks=None, **spec):
    """An nginx that hands each request to the test's server."""
    app = {
        "image": "localhost/app",
        "imagePullPolicy": "Never",
        "command": ["nginx", "-e", "stderr", "-c", f"/etc/app/{config}.conf"],
        "readinessProbe": probe,
        "lifecycle": hooks or {},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
    pod = {"volumes": [{"name": "tmp", "emptyDir": {}}], "terminationGracePeriodSeconds": 120}
    return workload(app=app, pod=pod, **spec)


class Namespace:
    def __init__(self, cluster, charts, pdp):
        self.cluster, self.charts = cluster, charts
        self.name = cluster.restricted_namespace()
        self.add_secret("keys", jwt=credentials.SECRET)
        self.usual = {
            "image": {"tag": "current"},
            "secrets": ["keys"],
            "rules": rules(),
            "config": {
                "identity": {"jwt": [{**ISSUER, "secret_file": "/etc/holdfast/secrets/keys/jwt"}]},
                "admin": {"operators": {"subjects": ["ada"]}},
                "upstream": {"trusts_headers": True, "response_timeout": "2m"},
                # Roomy, since the emulated machine can stall for seconds.
                "pdp": {"url": pdp.url + DECISION, "attempt_timeout": "20s"},
                "store": {"timeout": "10s"},
            },
        }

    def kubectl(self, *arguments):
        return output(self.cluster.kubectl("--namespace", self.name, *arguments))

    def add_secret(self, name, **keys):
        literals = [f"--from-literal={key}={value}" for key, value in keys.items()]
        self.kubectl("create", "secret", "generic", name, *literals)

    def helm(self, release, chart, given, charts=None):
        where = ["--kubeconfig", self.cluster.kubeconfig, "--namespace", self.name]
        charts = charts or self.charts
        output(charts.helm("upgrade", "--install", release, chart, *where, values=given))

    def protect(self, holdfast, around=None, charts=None):
        """Installs or upgrades `shop`, and does not wait for it."""
        self.helm(
            "shop", "any", values(merged(self.usual, holdfast), around or application()), charts
        )

    def service(self, name="shop"):
        spec = self.cluster.get(self.name, f"service/{name}")["spec"]
        return Address(spec["clusterIP"], spec["ports"][0]["port"])

    def await_service(self, name="shop"):
        service = self.service(name)
        eventually(service.answers, f"the Service {name}")
        return service

    def pods(self):
        """By name."""
        listed = self.cluster.get(self.name, "pods")["items"]
        return {pod["metadata"]["name"]: pod for pod in listed}

    def await_pods(self, count, tag="current"):
        """Until there are just so many, all ready and on that image."""

        def have_settled():
            pods = self.pods().values()
            has_image = all(container(pod)["image"].endswith(f":{tag}") for pod in pods)
            return len(pods) == count and has_image and all(map(is_ready, pods)) and list(pods)

        return eventually(have_settled, f"{count} ready pods", 400)

    def save_state(self):
        def said(*arguments):
            return self.cluster.kubectl("--namespace", self.name, *arguments).stdout

        texts = [said("get", "events"), said("describe", "pods")]
        texts += [said("logs", "--all-containers", "--prefix", pod) for pod in self.pods()]
        (LOGS / f"{self.name}.log").write_text("\n".join(texts))

    def remove(self):
        self.save_state()
        self.kubectl("delete", "deployments", "--all")
        eventually(lambda: not self.pods(), "the pods to go")


def is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True"


def sidecar_status(pod):
    return (pod["status"].get("initContainerStatuses") or [{}])[0]
