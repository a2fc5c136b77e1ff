"""Telling each file's format by what it holds, and checking all of it before any is stored."""

from collections import defaultdict
from collections.abc import Iterable
from typing import IO

from integrations_common.contract.types import Entry
from memwell.importers import backup, chatgpt, claude, mem0, messages
from memwell.importers.app_chats import AppChats
from memwell.importers.backup import Backup
from memwell.importers.chat import Chat
from memwell.importers.document import BadFile, Node
from memwell.importers.sources import ZIP_ERRORS, files_in
from memwell.importers.stream import JsonStream


class Contents:
    """What some files hold. `scratch` is an empty temporary file."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self.backups: list[Backup] = []
        self.chats: list[Chat] = []
        self.app_chats = AppChats(scratch)
        self.memories: defaultdict[str | None, list[Entry]] = defaultdict(list)
        """Those of mem0, by the user that they name."""
        self.skipped: list[str] = []
        """Why each of an app's conversations that could not be read was left out."""
        self.private = 0
        """How many conversations were left out because they are marked not to be remembered."""
        self._is_from_app = False  # true of the file being read, once it has shown that

    def read(self, name: str) -> None:
        """Add a file, a zip or a folder.

        Raises:
            BadFile: It holds nothing, or a part other than an app's conversation is wrong.
        """
        before, skipped = self._size(), len(self.skipped)
        try:
            for file_name, file in files_in(name):
                self._read_file(file_name, file)
        except ZIP_ERRORS as error:
            raise BadFile(f"{name} is a damaged or incomplete zip: {error}.") from None
        if self._size() == before:
            shown = "standard input" if name == "-" else name
            causes = [*self.skipped[skipped:], f"{shown} holds no message with any text."]
            raise BadFile(causes[0])

    def _size(self) -> int:
        others = len(self.backups) + len(self.chats) + self.app_chats.turns + self.private
        return others + sum(map(len, self.memories.values()))

    def _read_file(self, name: str, file: IO[bytes]) -> None:
        self._is_from_app = False
        values: list[Node | list[Node]] = []
        for value in JsonStream(name, file).values():
            if not isinstance(value, Node):
                values.append(self._without_app_chats(value))
            elif value.has("conversations") and not values:
                values.append(self._without_app_chats(value["conversations"].items()))
            else:
                values += self._without_app_chats([value])
        nodes = [n for value in values for n in (value if isinstance(value, list) else [value])]
        if self._is_from_app:
            for node in nodes:
                self._add_or_skip(node)
        elif nodes and backup.starts_export(nodes[0]):
            self.backups.append(backup.read(nodes))
        elif any(map(mem0.is_dump, nodes)):
            for user, entry in (memory for node in nodes for memory in mem0.read(node)):
                self.memories[user].append(entry)
        else:
            # A file that is one list may hold messages, or whole conversations.
            chats = messages.read(nodes if len(values) == 1 else values)
            self.chats += [chat for chat in map(Chat.admitted, chats) if chat.turns]

    def _without_app_chats(self, nodes: Iterable[Node]) -> list[Node]:
        """Take in each of an app's conversations as it is parsed, and return the other values."""
        others = []
        for node in nodes:
            if _is_app_chat(node):
                self._is_from_app = True
                self._add_or_skip(node)
            else:
                others.append(node)
        return others

    def _add_or_skip(self, node: Node) -> None:
        """Nobody can repair an app's export, so one odd conversation must not cost the others."""
        if chatgpt.is_private(node):
            self.private += 1
            return
        try:
            chats = [chat for chat in map(Chat.admitted, _chats_in(node)) if chat.turns]
        except BadFile as error:
            self.skipped.append(str(error))
            return
        for chat in chats:
            if chat.id and _is_app_chat(node):
                self.app_chats.add(chat.id, chat)
            else:
                self.chats.append(chat)


def _is_app_chat(node: Node) -> bool:
    return node.has("mapping") or node.has("chat_messages")


def _chats_in(node: Node) -> list[Chat]:
    if node.has("mapping"):
        return [chatgpt.read(node)]
    if node.has("chat_messages"):
        return [claude.read(node)]
    if not messages.is_envelope(node):
        raise node.bad("this conversation has no `mapping` or `chat_messages`.")
    return messages.read([node])
