"""The fixed texts of a workflow, such as a literal node's prompt. Nobody said them.

ChatDev hands a store a literal's text as it would a person's, in the role `user` and with no word
of the sender's type. So we watch ChatDev parse its nodes. A text is known by its words, and is
therefore still known behind a passthrough or inside a subgraph.
"""

import threading
from typing import Any
from weakref import WeakValueDictionary

from entity.configs import Node

_FIELDS = {"literal": "content", "loop_counter": "message", "loop_timer": "message"}

# A node is here for as long as its workflow is loaded.
_nodes: WeakValueDictionary[int, Node] = WeakValueDictionary()
_lock = threading.Lock()


def watch_parsing() -> None:
    """Note each node with a fixed text from now on. The nodes themselves are not changed."""
    parse = vars(Node)["from_dict"].__func__

    def from_dict(cls: type[Node], *args: Any, **kwargs: Any) -> Node:
        node: Node = parse(cls, *args, **kwargs)
        if node.type in _FIELDS:
            with _lock:
                _nodes[id(node)] = node
        return node

    setattr(Node, "from_dict", classmethod(from_dict))  # noqa: B010 - mypy refuses an assignment


def fixed_texts() -> set[tuple[str, str]]:
    """Return the id and the text of each such node in the workflows that are loaded."""
    with _lock:
        nodes = list(_nodes.values())
    texts = ((node.id, getattr(node.config, _FIELDS[node.type])) for node in nodes)
    return {(id, text.strip()) for id, text in texts if text}
