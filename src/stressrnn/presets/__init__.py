"""Study files, and a made-up table of recordings, that come with the package."""

from pathlib import Path

from stressrnn._util.errors import choose

FOLDER = Path(__file__).parent
MADE_UP_TABLE = FOLDER / "mice.csv"


def names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.toml"))


def path(name: str) -> Path:
    return FOLDER / f"{choose(name, names(), 'preset')}.toml"
