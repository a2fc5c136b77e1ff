"""Telling what a person typed from what their host put into the prompt."""

import re

_TAGS = (
    # Claude Code
    "system-reminder|task-notification|teammate-message|ide_opened_file|ide_selection"
    "|ide_diagnostics|local-command-(?:stdout|stderr|caveat)|bash-(?:input|stdout|stderr)"
    "|command-(?:name|message)|user-prompt-submit-hook"
    # Codex CLI
    "|environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification"
    "|hook_prompt|skill|stdin|heartbeat|codex_internal_context|(?:codex|realtime)_delegation"
    # Gemini CLI
    "|hook_context|session_context"
)
_OPENING = re.compile(rf"<({_TAGS})(?: [^<>\n]{{0,300}})?>")
_REQUEST_FOLLOWS = "## My request for Codex:"
"""Codex's editor extension puts the open files and the selection before this."""
_FILES_FOLLOW = "--- Content from referenced files ---"
"""Gemini CLI puts the files that `@` names after this."""


def typed_part(prompt: str) -> str:
    """Return the prompt without the host's additions, which are not the user's words."""
    prompt = prompt.partition(_FILES_FOLLOW)[0].rpartition(_REQUEST_FOLLOWS)[2]
    kept, place, unclosed = [], 0, set()
    for opening in _OPENING.finditer(prompt):
        closing = f"</{opening[1]}>"
        if opening.start() < place or closing in unclosed:
            continue
        if (end := prompt.find(closing, opening.end())) < 0:  # the person only names the tag
            unclosed.add(closing)
            continue
        kept.append(prompt[place : opening.start()])
        place = end + len(closing)
    return "".join([*kept, prompt[place:]]).strip()
