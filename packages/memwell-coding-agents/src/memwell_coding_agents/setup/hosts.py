"""Where each host keeps its hooks, and which of its events we need."""

import os
from dataclasses import dataclass, field
from pathlib import Path

_TIMEOUT_SECONDS = 10  # twice the hook's own deadline


@dataclass(frozen=True, slots=True)
class Host:
    title: str
    folder: str
    file: str
    events: tuple[str, ...]
    variable: str
    """The environment variable that moves the user's settings."""
    variable_names_home: bool = False
    """The variable stands for the home folder, and not for `folder` in it."""
    timeout: int = _TIMEOUT_SECONDS
    matchers: dict[str, str] = field(default_factory=dict)
    next_step: str = ""

    def settings(self, project: Path | None) -> Path:
        moved = None if project else os.environ.get(self.variable)
        if moved and not self.variable_names_home:
            return Path(moved, self.file)
        return Path(project or moved or Path.home(), self.folder, self.file)


HOSTS = {
    "claude": Host(
        "Claude Code",
        ".claude",
        "settings.json",
        ("SessionStart", "UserPromptSubmit", "Stop"),
        "CLAUDE_CONFIG_DIR",
    ),
    "codex": Host(
        "Codex CLI",
        ".codex",
        "hooks.json",
        ("SessionStart", "UserPromptSubmit", "Stop"),
        "CODEX_HOME",
        next_step="Codex runs a hook only once you have approved it: start Codex and open /hooks.",
    ),
    "gemini": Host(
        "Gemini CLI",
        ".gemini",
        "settings.json",
        ("SessionStart", "BeforeAgent", "AfterAgent", "PreCompress"),
        "GEMINI_CLI_HOME",
        variable_names_home=True,
        timeout=1000 * _TIMEOUT_SECONDS,
        matchers={"PreCompress": "manual"},  # or it would run before every model call
    ),
}
