"""Telling a file's format by what it holds, and reading it whole."""

from dataclasses import replace

from integrations_common.contract import limits
from integrations_common.engine_support import validation
from memwell.importers import backup, chatgpt, claude, messages
from memwell.importers.backup import Backup
from memwell.importers.chat import Chat
from memwell.importers.document import BadFile, Document, Node


def read(name: str, data: bytes) -> Backup | list[Chat]:
    """Return an export, or chats whose turns have words and are as `Memory` would store them.

    Raises:
        BadFile: Any part of the file is wrong, or past a limit.
    """
    nodes = Document.decode(name, data).values()
    if len(nodes) == 1 and nodes[0].has("conversations"):
        nodes = [nodes[0]["conversations"]]
    if len(nodes) == 1 and isinstance(nodes[0].value, list):
        nodes = nodes[0].items()
    if nodes and backup.is_header(nodes[0]):
        return backup.read(nodes[0], nodes[1:])
    chats: list[Chat] = []
    others: list[Node] = []
    for node in nodes:
        if node.has("mapping"):
            chats.append(chatgpt.read(node))
        elif node.has("chat_messages"):
            chats.append(claude.read(node))
        else:
            others.append(node)
    chats = [chat for chat in map(_admitted, chats + messages.read(others)) if chat.turns]
    if not chats:
        raise BadFile(f"{name} holds no message with any text.")
    return chats


def _admitted(chat: Chat) -> Chat:
    turns = []
    for given, node in chat.turns:
        with node.blamed():
            if chat.id is not None:
                limits.check_id("A conversation's id", chat.id)
            turn = validation.admit(given, redacting=True)
        if turn.text.strip():
            turns.append((turn, node))
    return replace(chat, turns=turns)
