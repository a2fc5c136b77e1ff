"""How a `Memory` reaches its backend: when to queue, how long to wait, when to give up."""
