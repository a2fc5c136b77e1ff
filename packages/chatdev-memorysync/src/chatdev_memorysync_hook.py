"""Registers the store when ChatDev loads its own. A `.pth` file imports this at every start.

It must wait, because a checkout is not yet on `sys.path` when `.pth` files run. Until then it
imports nothing, not even `typing`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_STORES = "runtime.node.agent.memory.builtin_stores"


class _Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != _STORES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    loader: Any = _Loader(spec.loader)
                    spec.loader = loader
                return spec
        return None


class _Loader:
    """The module's real loader, with one more step at the end."""

    def __init__(self, real: "Any") -> None:
        self._real = real

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._real, name)

    def exec_module(self, module: "ModuleType") -> None:
        self._real.exec_module(module)
        # Another project's module may have the same name.
        if not hasattr(module, "register_memory_store"):
            return
        try:
            from chatdev_memorysync import register

            register()
        except Exception:  # a fault of ours must not stop ChatDev from starting
            import logging

            logging.getLogger("chatdev_memorysync").exception(
                "The memorysync store could not be registered with this ChatDev"
            )


sys.meta_path.insert(0, _Finder())
