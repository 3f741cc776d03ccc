"""Renews the charts' copies of the schemas and the alerts. `./dev charts` runs it.

A chart can read only its own folder, and a symbolic link breaks when the folder is copied.
"""

import json
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARY_FILES = ("metrics/alerts.yaml", "schemas/holdfast.schema.json", "schemas/rules.schema.json")
FLEET_VALUES = ROOT / "charts/fleet/values.schema.json"
FLEET_SIGN_IN = ("identity", "signing_key_file")


def fleet_values_schema() -> str:
    """The chart's own schema, with that of the fleet's file under `config`."""
    schema = json.loads(FLEET_VALUES.read_text())
    config = json.loads((ROOT / "schemas/fleet.schema.json").read_text())
    del config["$schema"]
    # Helm applies the schema first, which would hide the templates' advice on these two.
    config["required"] = [key for key in config["required"] if key not in FLEET_SIGN_IN]
    del config["properties"]["identity"]["minProperties"]
    schema["definitions"] = config.pop("definitions")
    schema["properties"]["config"] = config
    return json.dumps(schema, indent=2) + "\n"


def copies() -> dict[Path, str]:
    library = {
        ROOT / "charts/holdfast/files" / Path(name).name: (ROOT / name).read_text()
        for name in LIBRARY_FILES
    }
    return {**library, FLEET_VALUES: fleet_values_schema()}


if __name__ == "__main__":
    for path, text in copies().items():
        path.write_text(text)
