"""A cluster whose control plane runs here, and whose one node is the guest."""

import secrets
import subprocess
import threading

from rig.cluster import Cluster
from support.programs import output, run, serve_until_cleanup
from support.proxy import replace

from .guest import HOST, LOGS, SERVICES
from .waiting import eventually


class Kubernetes(Cluster):
    def __init__(self, folder, cleanup, guest):
        self.guest = guest
        # The API server shows the kubelet this certificate, for logs, exec and port-forward.
        client = "-keyout client.key -out client.crt -subj /CN=api"
        run(*f"openssl req -x509 -newkey rsa:2048 -nodes {client}".split(), cwd=folder)
        flags = {
            "endpoint-reconciler-type": "lease",
            "service-cluster-ip-range": SERVICES,
            "kubelet-client-certificate": "client.crt",
            "kubelet-client-key": "client.key",
            "kubelet-preferred-address-types": "InternalIP",
        }
        super().__init__(folder, cleanup, HOST, flags)
        self.start_controllers(cleanup)
        self.serve_names(cleanup)
        self.join_node()
        storage = {"provisioner": "kubernetes.io/no-provisioner"}
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
        metadata = {"name": "local", "annotations": default}
        output(self.apply("default", {**kind, "metadata": metadata, **storage}))

    def start_controllers(self, cleanup):
        usual = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        manager = [
            f"--root-ca-file={self.folder}/apiserver.crt",
            f"--flex-volume-plugin-dir={self.folder}/plugins",
            "--node-monitor-grace-period=5m",
        ]
        for program, flags in (("kube-controller-manager", manager), ("kube-scheduler", [])):
            command = [program, *usual, *flags]
            serve_until_cleanup(cleanup, LOGS / f"{program}.log", command, lambda: True)

    def serve_names(self, cleanup):
        """dnsmasq stands in for CoreDNS, and is told of each new Service."""
        names = self.folder / "names"
        names.mkdir()
        dnsmasq = "dnsmasq --no-daemon --conf-file= --no-resolv --no-hosts --local=/#/"
        where = [f"--hostsdir={names}", "--bind-interfaces", f"--listen-address={HOST}"]
        serve_until_cleanup(cleanup, LOGS / "dnsmasq.log", [*dnsmasq.split(), *where], lambda: True)
        line = '{.spec.clusterIP} {.metadata.name}.{.metadata.namespace}.svc.cluster.local{"\\n"}'
        command = self.kubectl_command("get", "services", "-A", "--watch", f"-ojsonpath={line}")
        watch = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        cleanup.callback(watch.kill)

        def publish():
            for entry in watch.stdout:
                replace(names / entry.split()[1], entry)

        threading.Thread(target=publish, daemon=True).start()

    def join_node(self):
        files = {"ca.crt": "client.crt", "apiserver.crt": "apiserver.crt"}
        for there, here in files.items():
            self.guest.copy(self.folder / here, f"/etc/kubernetes/{there}")
        config = self.kubeconfig.read_text().replace(str(self.folder), "/etc/kubernetes")
        self.guest.write("/etc/kubernetes/kubeconfig", config)
        self.guest.import_images("pause", "app", "current")
        self.guest.run("systemctl start kubelet kube-proxy")

        def takes_pods():
            nodes = self.get("default", "nodes")["items"]
            return nodes and "taints" not in nodes[0]["spec"]

        eventually(takes_pods, "the node")
        eventually(lambda: "KUBE-SVC-" in self.guest.run("iptables-save"), "kube-proxy")

    def add_volume(self, kind="local"):
        """Returns its folder, which belongs to root. A volume serves only one install."""
        name = f"volume-{secrets.token_hex(4)}"
        path = f"/srv/{name}"
        self.guest.run(f"mkdir {path}")
        anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        spec = {
            "storageClassName": "local",
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
            kind: {"path": path},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
        output(self.apply("default", {**volume, "spec": spec}))
        return path
