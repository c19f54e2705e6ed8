"""The default build. It reads manifests with the TOML and version parsers that pip carries."""
