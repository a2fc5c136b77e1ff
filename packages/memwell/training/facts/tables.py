"""Reading the model-labelled tables: tab-separated, with no header and no quoting."""

from pathlib import Path

HERE = Path(__file__).parent


def rows(*paths: Path) -> list[list[str]]:
    lines = (line for path in paths for line in path.read_text("utf-8-sig").splitlines())
    return [line.split("\t") for line in lines if line.strip()]


SENTENCES = rows(*sorted(HERE.parent.glob("sentences/*.tsv")))
STATEMENTS = rows(HERE / "topics.tsv")
PAIRS = rows(*sorted(HERE.glob("pairs/*.tsv")))
