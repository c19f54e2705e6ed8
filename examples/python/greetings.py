import json
from pathlib import Path

# Read once for each instance. The working directory is not this folder.
_WORDS: dict[str, str] = json.loads(Path(__file__).with_name("words.json").read_bytes())


def greet(name: str, language: str) -> str:
    return f"{_WORDS.get(language, _WORDS['en'])}, {name}!"
