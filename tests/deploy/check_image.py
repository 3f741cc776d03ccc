"""Run by `./dev image`: the image's own user and programs, as PID 1 on a read-only root."""

import json
import os
import signal
from pathlib import Path

import pytest
from support import keeping, local
from support.programs import run
from support.proxy import merged
from support.waiting import wait_for

IMAGE = os.environ["HOLDFAST_IMAGE"]

# `buildah run` has a writable root and does not pass signals on, so the container is made by hand.
CONTAIN = """
root=$0 files=$1 user=$2 path=$3 program=$4
shift 5
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --bind "$files" "$root$files"
mount -o remount,bind,ro "$root"
exec env -i "$path" "$(command -v chroot)" --userspec="$user" "$root" "$program" "$@"
"""


@pytest.fixture
def image():
    return json.loads(run("buildah", "inspect", "--type", "image", IMAGE))["OCIv1"]["config"]


@pytest.fixture
def root(cleanup):
    container = run("buildah", "from", "--pull-never", IMAGE).strip()
    cleanup.callback(run, "buildah", "rm", container)
    return Path(run("buildah", "mount", container).strip())


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_it_proxies_defers_and_evaluates_locally(image, root, folder, start_local, pdp, upstream):
    user, group = map(int, image["User"].split(":"))
    assert user != 0 and group != 0
    os.chown(folder, user, group)
    (root / folder.relative_to("/")).mkdir(parents=True)
    (path,) = [each for each in image["Env"] if each.startswith("PATH=")]
    (program,) = image["Entrypoint"]
    isolate = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", CONTAIN]
    wrapper = [*isolate, root, folder, image["User"], path, program]
    proxy = start_local(merged(keeping.rules(), local.rules()), process={"wrapper": wrapper})
    (pid,) = local.evaluators(proxy)
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        assert f"Uid:\t{user}\t{user}" in status and "CapEff:\t0000000000000000" in status
        assert os.statvfs(f"/proc/{pid}/root").f_flag & os.ST_RDONLY

        assert local.read(proxy).status == 200
        pdp.fail()
        assert (local.read(proxy).status, local.read(proxy, "/plain").status) == (200, 503)
        request_id = keeping.defer(proxy)
        pdp.recover()
        keeping.await_state(proxy, request_id, "completed")
        assert [each["holdfast-authority"] for each in upstream.requests] == ["pdp", "local", "pdp"]

        enter = ["nsenter", f"--target={pid}", "--pid", "--root", f"-S{user}", f"-G{group}"]
        # As Compose runs the example's health check: by name, on the image's PATH.
        admin = f"http://127.0.0.1:{proxy.admin_address[1]}"
        run(*enter, "/usr/bin/env", path, "holdfast", "health", "--admin", admin)
        run(*enter, program, "drain")
        wait_for(lambda: "drain" in proxy.log, "the preStop hook")
    finally:
        os.kill(pid, signal.SIGTERM)
    assert proxy.process.wait(30) == 0


def test_the_build_left_no_container_behind():
    assert "localhost/holdfast-" not in run("buildah", "containers", "--format", "{{.ImageName}}")


def test_it_has_no_compiler_and_nothing_setuid(root):
    assert run("find", root, "-type", "f", "-perm", "/6000") == ""
    assert not (root / "usr/bin/gcc").exists()
    assert (root / "etc/ssl/certs/ca-certificates.crt").exists()
