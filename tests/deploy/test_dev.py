"""What ./dev says on a system where it cannot install anything."""

import shutil

from support.programs import attempt
from support.proxy import ROOT, in_mount_namespace


def test_another_system_is_told_what_it_needs(folder):
    (folder / "os-release").write_text('ID=fedora\nVERSION_ID="13"\n')
    for program in ("bash", "dirname", "grep", "sed"):
        (folder / program).symlink_to(shutil.which(program))
    shutil.copy(ROOT / "dev", folder)
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    elsewhere = in_mount_namespace('mount -B "$0/os-release" /etc/os-release', folder)["wrapper"]
    result = attempt(*elsewhere, "env", f"PATH={folder}", folder / "dev", "build")
    advice, packages, failure = result.stderr.splitlines()
    assert result.returncode == 1 and "only on Debian 12 and 13" in advice
    assert {"g++", "libboost-dev", "libnghttp2-dev"} < set(packages.split())
    assert failure.endswith("PATH: cmake ninja ccache pkg-config")
