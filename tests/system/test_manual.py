"""The manual's examples load, and it names every metric."""

import re

import pytest
from support.credentials import private_key, private_pem, public_pem
from support.keeping import encryption_key
from support.proxy import ROOT, holdfast, replace

PAGES = {page.name: page.read_text() for page in sorted((ROOT / "docs").glob("*.md"))}
EXAMPLES = {
    f"{name} {number}": example
    for name, page in PAGES.items()
    for number, example in enumerate(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
}
REQUIRED = {"upstream": "http://127.0.0.1:8081", "pdp": "http://127.0.0.1:8181/v1/data/a"}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes_check(folder, name):
    example = EXAMPLES[name]
    replace(folder / "assertion.key", private_pem(private_key("ES256")))
    replace(folder / "bundle.pub", public_pem(private_key()))
    for file in ("store.key", "webhook.secret"):
        replace(folder / file, encryption_key("a"))
    replace(folder / "api-keys.yaml", "")
    if re.match("[0-9a-f]{64}:", example):
        replace(folder / "api-keys.yaml", example)
        example = "identity: {api_keys_file: api-keys.yaml}\n"
    is_rules = example.startswith("version:")
    for key, url in REQUIRED.items():
        if not is_rules and not re.search(f"^{key}:", example, re.MULTILINE):
            example += f'{key}: {{url: "{url}"}}\n'
    replace(folder / "example.yaml", example)
    result = holdfast("check", "--rules" if is_rules else "--config", folder / "example.yaml")
    assert (result.returncode, result.stderr) == (0, "")


def test_the_manual_names_exactly_the_metrics_that_exist():
    pattern = r"holdfast_[a-z_]+"
    declared = set(re.findall(pattern, (ROOT / "metrics/names.hpp").read_text()))
    assert set(re.findall(pattern, PAGES["evidence.md"])) == declared
