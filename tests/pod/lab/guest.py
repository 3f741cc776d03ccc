"""A Debian machine under QEMU's emulation, and the network between it and this process."""

import os
import shlex
import subprocess
from pathlib import Path

from support.programs import output, run, serve_until_cleanup

from .waiting import eventually

PIECES = Path(os.environ.get("HOLDFAST_POD_PIECES", ""))
LOGS = Path(os.environ.get("HOLDFAST_POD_LOGS", ""))
HOST, GUEST = "192.168.77.1", "192.168.77.2"
SERVICES, PODS = "10.96.0.0/24", "10.244.0.0/24"
# Each is a disk of the guest's, which is much faster than sending it.
IMAGES = {
    "pause": "stand-ins/pause.tar",
    "app": "stand-ins/app.tar",
    "current": "current/image.tar",
    "released": "release/image.tar",
}


def make_network():
    links = run("ip", "-brief", "link", "show", "up")
    assert links == "", "this needs the empty network namespace that ./dev pod makes"
    for command in (
        "link set lo up",
        "tuntap add tap0 mode tap",
        f"address add {HOST}/24 dev tap0",
        "link set tap0 up",
        f"route add {SERVICES} via {GUEST}",
        f"route add {PODS} via {GUEST}",
    ):
        run("ip", *command.split())


class Guest:
    def __init__(self, folder, cleanup):
        make_network()
        self.folder = folder
        files = PIECES / "guest"
        command = [
            "qemu-system-x86_64",
            *"-accel tcg,thread=multi,tb-size=1024 -smp 2 -m 4096".split(),
            *"-cpu qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq".split(),
            *"-nodefaults -display none -device virtio-rng-pci".split(),
            *"-netdev tap,id=n,ifname=tap0,script=no,downscript=no".split(),
            *"-device virtio-net-pci,netdev=n,romfile=".split(),
            *("-serial", f"file:{LOGS}/console.log"),
            *("-kernel", files / "kernel", "-initrd", files / "initrd"),
            *("-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off"),
            # A snapshot, so that each run starts from the same disk.
            *("-drive", f"file={files}/disk,format=raw,if=virtio,snapshot=on,cache=unsafe"),
        ]
        for image in IMAGES.values():
            command += ["-drive", f"file={PIECES / image},format=raw,if=virtio,readonly=on"]
        serve_until_cleanup(cleanup, LOGS / "qemu.log", command, lambda: True)
        eventually(lambda: self.attempt("true").returncode == 0, "the guest to boot", 600)
        cleanup.callback(self.save_journal)

    def ssh(self, script):
        options = {
            "IdentityFile": PIECES / "guest/key",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "BatchMode": "yes",
            "ConnectTimeout": 20,
            "StrictHostKeyChecking": "accept-new",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "ControlMaster": "auto",
            "ControlPath": self.folder / "ssh",
            "ControlPersist": "yes",
            "LogLevel": "error",
        }
        flags = [f"-o{name}={value}" for name, value in options.items()]
        return ["ssh", "-F", "none", *flags, f"root@{GUEST}", "sh -ec " + shlex.quote(script)]

    def attempt(self, script, input=""):
        # Importing an image can take minutes.
        options = {"capture_output": True, "text": True, "timeout": 600}
        return subprocess.run(self.ssh(script), input=input, **options)

    def run(self, script, input=""):
        return output(self.attempt(script, input))

    def write(self, path, text):
        self.run(f"cat > {path}.new; mv {path}.new {path}", text)

    def copy(self, file, path):
        with open(file, "rb") as content:
            run(*self.ssh(f"cat > {path}"), stdin=content)

    def import_images(self, *names):
        disks = [f"/dev/vd{'bcde'[list(IMAGES).index(name)]}" for name in names]
        self.run("systemctl start containerd")
        for disk in disks:
            self.run(f"ctr -n k8s.io images import {disk}")

    def save_journal(self):
        (LOGS / "journal.log").write_text(self.attempt("journalctl --no-pager").stdout)
