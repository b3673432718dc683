"""Makes `spawn` the default start method of `multiprocessing`, and the only one."""
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


def adapt(context: "Any") -> None:
    context._default_context._default_context = context._concrete_contexts["spawn"]
    context.DefaultContext.get_all_start_methods = get_all_start_methods
    for kind in context.ForkContext, context.ForkServerContext:
        kind._check_available = refuse_context
    for kind in context.ForkProcess, context.ForkServerProcess:
        kind._Popen = staticmethod(refuse_process)


def get_all_start_methods(context: object) -> list[str]:
    return ["spawn"]


def refuse_context(context: "Any") -> "NoReturn":
    refuse(context._name)


def refuse_process(process: "Any") -> "NoReturn":
    refuse(process._start_method)


def refuse(method: str) -> "NoReturn":
    """With the type of error that CPython gives on a system that has no fork."""
    raise ValueError(f"the start method {method!r} is not available, since Skerry cannot fork; use 'spawn'")
