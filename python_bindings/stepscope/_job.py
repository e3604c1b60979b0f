"""What `torch.distributed` knows of the job: this process's rank, and where its store is."""

from typing import Any

import torch.distributed

from ._watch import address_of_default_store, address_of_store


def distributed_info() -> dict[str, Any]:
    """What `torch.distributed` says of this process, under the names that torch's traces use."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    return {
        "rank": torch.distributed.get_rank(),
        "world_size": torch.distributed.get_world_size(),
        "backend": str(torch.distributed.get_backend()),
    }


def job_options() -> dict[str, Any]:
    """The process group's `rank`, `world_size` and `store`, or none if there is no group."""
    if not (info := distributed_info()):
        return {}
    store = address_of_default_store(torch.distributed)
    return {"rank": info["rank"], "world_size": info["world_size"], "store": store}


def find_store(store: object) -> object:
    """None if `store` is "default" and there is no process group yet."""
    if not (isinstance(store, str) and store == "default"):
        return store
    return torch.distributed.distributed_c10d._get_default_store() if distributed_info() else None


def address_of(store: object) -> tuple[str, int] | str | None:
    """The extension makes a connection of its own, which nothing in Python can hold up."""
    if store is None:
        return None
    if torch.distributed.is_available() and (address := address_of_store(torch.distributed, store)):
        return address
    raise TypeError(
        f'stepscope: store is {store!r}; use a TCPStore, a FileStore, or "default" for the '
        "process group's"
    )
