"""Running the examples of an adapter's README."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest


def printed_by(page: Path, stand_in: Callable[..., Any], patch: pytest.MonkeyPatch) -> list[str]:
    """Run the page's Python blocks as one script, and return what it printed.

    `stand_in(answer)` serves OpenAI's API on loopback. Its model says `Walnuts.` if it reads the
    word anywhere, so an example that asks about an allergy shows whether it was recalled.
    """
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    printed: list[str] = []
    with stand_in(lambda messages: "Walnuts." if "walnuts" in str(messages) else "No idea.") as api:
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            patch.setenv(name, api.url)
        patch.setenv("OPENAI_API_KEY", "unused")
        script = compile("\n".join(blocks), page, "exec")
        exec(script, {"__name__": "__main__", "print": printed.append})
    return printed
