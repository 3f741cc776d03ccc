"""Lays a container's volumes out in a folder as the kubelet would, so its command can run here."""

import re
import tempfile
from pathlib import Path

from .charts import container


def project(mount, files):
    """Swaps all of a volume's files at once, through the `..data` link."""
    version = Path(tempfile.mkdtemp(prefix="..", dir=mount))
    for name, text in files.items():
        (version / name).write_text(text)
        if not (mount / name).is_symlink():
            (mount / name).symlink_to(f"..data/{name}")
    (mount / "..data_tmp").symlink_to(version.name)
    (mount / "..data_tmp").rename(mount / "..data")


class Volumes:
    """`addresses` maps the pod's addresses to this machine's; `existing` holds outside objects."""

    def __init__(self, folder, manifest, workload, name="holdfast", addresses=None, existing=None):
        self.root = folder / f"{workload}-{name}"
        self.workload = workload
        self.container = container(manifest.pod(workload), name)
        self.addresses = addresses or {}
        self.existing = existing or {}
        self.update(manifest)

    @property
    def command(self):
        written = self.container.get("command", []) + self.container.get("args", [])
        return [self.translated(word) for word in written]

    def translated(self, text):
        """Only a path under a mount is moved, so one that the pod would lack is missing here too."""
        changes = dict(self.addresses)
        for mount in self.container["volumeMounts"]:
            changes[mount["mountPath"] + "/"] = f"{self.root}{mount['mountPath']}/"
        return re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], text)

    def update(self, manifest):
        volumes = {each["name"]: each for each in manifest.pod(self.workload)["spec"]["volumes"]}
        maps = {each["metadata"]["name"]: each["data"] for each in manifest.all("ConfigMap")}
        for mount in self.container["volumeMounts"]:
            assert "subPath" not in mount, "the kubelet never updates such a mount"
            path = self.root / mount["mountPath"].lstrip("/")
            path.mkdir(parents=True, exist_ok=True)
            volume = volumes[mount["name"]]
            if source := volume.get("configMap") or volume.get("secret"):
                files = {**maps, **self.existing}[source.get("name") or source["secretName"]]
                if "items" in source:
                    files = {item["path"]: files[item["key"]] for item in source["items"]}
                project(path, {name: self.translated(text) for name, text in files.items()})
