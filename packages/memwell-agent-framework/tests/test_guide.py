"""docs/new-integration.md quotes this package, whose own tests run the quoted code."""

import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def test_each_example_of_the_guide_is_this_packages_code():
    guide = (PACKAGE.parents[1] / "docs/new-integration.md").read_text("utf-8")
    files = [*PACKAGE.glob("src/*/*.py"), PACKAGE / "tests/test_conformance.py"]
    code = " ".join("".join(file.read_text("utf-8") for file in files).split())
    examples = re.findall(r"^```python\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    assert examples
    assert [example for example in examples if " ".join(example.split()) not in code] == []
