"""Prints the crate's features, so that no check misses a new one. Run it from the repository's root."""

import tomllib
from pathlib import Path

features: dict[str, list[str]] = tomllib.loads(Path("Cargo.toml").read_text())["features"]
print(*features)
