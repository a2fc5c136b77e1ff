"""Telling a person's message from one that an agent or CAMEL wrote in the user's role.

Only the message itself is read, so the answer is the same on whichever thread the step runs.
"""

import sys

from camel.messages import BaseMessage
from camel.types import RoleType

_PERSON = "User"
"""The name that CAMEL gives to a message that was passed as a string."""
_REPLY_METADATA = {"logprobs_info", "is_reasoning"}
_ROLE_PLAY_OPENINGS = ("Instruction:", "<CAMEL_TASK_DONE>")
_OPENING_CHARACTERS = 60


def is_relayed(message: BaseMessage, system: BaseMessage | None) -> bool:
    """Say whether no person wrote `message`. `system` is the receiving agent's system message."""
    if message.role_type != RoleType.USER or _is_workforce_prompt(message.content):
        return True
    named = message.role_name != _PERSON
    if _looks_like_a_reply(message):
        # A program may build a person's message in the same form, and then calls it "User".
        in_role_play = bool(system and "user_role" in (system.meta_dict or {}))
        return named or in_role_play or message.content.lstrip().startswith(_ROLE_PLAY_OPENINGS)
    # BabyAGI hands an agent its next task under the agent's own name.
    own = system is not None and system.role_type == RoleType.ASSISTANT
    return bool(named and own and system and message.role_name == system.role_name)


def _looks_like_a_reply(message: BaseMessage) -> bool:
    """An agent's reply has a dict of metadata, often empty. `make_user_message` gives None."""
    return message.meta_dict is not None and message.meta_dict.keys() <= _REPLY_METADATA


def _is_workforce_prompt(text: str) -> bool:
    # Importing Workforce is slow, and a program that has not imported it sends none of its prompts.
    prompts = sys.modules.get("camel.societies.workforce.prompts")
    return prompts is not None and any(
        text.startswith(template.partition("{")[0][:_OPENING_CHARACTERS] or template)
        for name, template in vars(prompts).items()
        if name.endswith("_PROMPT") and isinstance(template, str)
    )
