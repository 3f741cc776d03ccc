"""Bundles that the real `opa build` made and signed, and ways to spoil them."""

import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

import jwt

from .credentials import private_key, private_pem
from .opa import POLICY


def build(
    revision,
    facts=None,
    key=None,
    algorithm="RS256",
    signed=True,
    policy=None,
    metadata=None,
    roots=None,
    scope=None,
    built_from=".",
):
    with tempfile.TemporaryDirectory(prefix="holdfast-") as path:
        folder = Path(path)
        source = folder / "source"
        source.mkdir()
        (source / "policy.rego").write_text(policy or POLICY.read_text())
        (source / "data.json").write_text(json.dumps({"facts": facts or {}}))
        (source / ".manifest").write_text(
            json.dumps({"metadata": metadata or {}, "roots": roots or [""]})
        )
        (folder / "key.pem").write_bytes(private_pem(key or private_key()))
        command = ["opa", "build", "-b", built_from, "-r", str(revision), "-o", folder / "out"]
        if signed:
            command += ["--signing-key", folder / "key.pem", "--signing-alg", algorithm]
        if scope:
            (folder / "claims.json").write_text(json.dumps({"scope": scope}))
            command += ["--claims-file", folder / "claims.json"]
        subprocess.run(command, cwd=source, check=True)
        return (folder / "out").read_bytes()


def files_of(bundle):
    with tarfile.open(fileobj=io.BytesIO(bundle)) as archive:
        return [(member.name, archive.extractfile(member).read()) for member in archive]


def archive_of(files):
    """A content of None makes a symbolic link."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, content in files:
            member = tarfile.TarInfo(name)
            if content is None:
                member.type, member.linkname = tarfile.SYMTYPE, "data.json"
            member.size = len(content or b"")
            archive.addfile(member, io.BytesIO(content or b""))
    return out.getvalue()


def edited(bundle, old, new):
    assert any(old in content for _, content in files_of(bundle))
    return archive_of((name, content.replace(old, new)) for name, content in files_of(bundle))


def resigned(bundle):
    """Signs whatever its Rego files now hold, which `opa build` would refuse to."""
    files = dict(files_of(bundle))
    (signature,) = json.loads(files["/.signatures.json"])["signatures"]
    claims = jwt.decode(signature, options={"verify_signature": False})
    for entry in claims["files"]:
        if entry["name"].endswith(".rego"):
            entry["hash"] = hashlib.sha256(files["/" + entry["name"]]).hexdigest()
    signatures = {"signatures": [jwt.encode(claims, private_key(), "RS256")]}
    return archive_of({**files, "/.signatures.json": json.dumps(signatures).encode()}.items())
