"""Long-term memory for ChatDev workflows: the store type `memorysync`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from entity.configs import MemoryStoreConfig
    from runtime.node.agent.memory.memory_base import MemoryBase

__all__ = ["register"]

_TYPE = "memorysync"


def register() -> bool:
    """Add the store type to ChatDev, once, and return True.

    Installing the package does this. Call it only where `.pth` files do not run.
    """
    from runtime.node.agent.memory.registry import memory_store_registry, register_memory_store

    from chatdev_memorysync.config import MemorySyncMemoryConfig
    from chatdev_memorysync.literals import watch_parsing

    if _TYPE not in memory_store_registry.names():
        watch_parsing()
        register_memory_store(
            _TYPE,
            config_cls=MemorySyncMemoryConfig,
            factory=_build,
            summary="Remembers facts about one user across runs, on this disk or in MemorySync",
        )
    return True


def _build(store: "MemoryStoreConfig") -> "MemoryBase":
    # Imported here, so that a workflow without this store never loads it. Also, a program that
    # imports the store's module first triggers `register` while that module is still half loaded.
    from chatdev_memorysync.store import MemorySyncMemory

    return MemorySyncMemory(store)
