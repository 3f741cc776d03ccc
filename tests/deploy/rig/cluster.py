"""A real kube-apiserver on loopback. It has no controllers and no kubelet, so no pod ever runs."""

import json
import secrets

from support.credentials import private_key, private_pem
from support.programs import attempt, free_ports, is_listening, output, serve_until_cleanup
from support.proxy import replace


class Cluster:
    def __init__(self, folder, cleanup, host="127.0.0.1", flags=None):
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"
        clients, peers, port = free_ports(3)
        etcd, peer = (f"http://127.0.0.1:{each}" for each in (clients, peers))
        server, token = f"https://{host}:{port}", secrets.token_hex()
        self.url = server
        replace(folder / "accounts.key", private_pem(private_key()))
        replace(folder / "tokens.csv", f"{token},admin,admin,system:masters\n")
        trust = {"server": server, "certificate-authority": str(folder / "apiserver.crt")}
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": trust}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        replace(self.kubeconfig, config)

        def start(program, settings, is_ready):
            command = [program, *(f"--{name}={value}" for name, value in settings.items())]
            serve_until_cleanup(cleanup, folder / f"{program}.log", command, is_ready, cwd=folder)

        storage = {
            "listen-client-urls": etcd,
            "advertise-client-urls": etcd,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        }
        start("etcd", storage, lambda: is_listening(clients))
        api = {
            "etcd-servers": etcd,
            "bind-address": host,
            "advertise-address": host,
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "cert-dir": folder,
            "service-cluster-ip-range": "10.0.0.0/24",
            "service-account-issuer": server,
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            **(flags or {}),
        }
        start(
            "kube-apiserver", api, lambda: (folder / "apiserver.crt").exists() and self.is_ready()
        )

    def is_ready(self):
        return self.kubectl("get", "--raw", "/readyz").returncode == 0

    def kubectl_command(self, *arguments):
        own = ["--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache"]
        return ["kubectl", *own, *arguments]

    def kubectl(self, *arguments, **options):
        return attempt(*self.kubectl_command(*arguments), **options)

    def apply(self, namespace, manifest, *flags):
        """Without the flag, a Deployment that breaks Pod Security only gets a warning."""
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        strictly = ["--warnings-as-errors", "--validate=strict"]
        return self.kubectl("apply", "-n", namespace, *strictly, *flags, "-f", "-", input=text)

    def get(self, namespace, *what):
        return json.loads(output(self.kubectl("get", "-n", namespace, "-o", "json", *what)))

    def restricted_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{x}": "restricted" for x in ("enforce", "warn")}
        items = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
        ]
        # On the server's side, since a controller may be making the same account.
        output(
            self.apply(name, {"apiVersion": "v1", "kind": "List", "items": items}, "--server-side")
        )
        return name
