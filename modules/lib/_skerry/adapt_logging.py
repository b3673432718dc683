"""Joins the `logging` of a spawned interpreter to that of its nearest ancestor that has imported it.

Any interpreter may be an ancestor, so each tells its descendants when a level changes, and responds to their requests.
What a spawned one does besides is in child_logging.py.
"""
import _imp
import _thread
import sys

import _lineage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_native: "Any" = _imp

logging: "Any" = None  # the module, once it has been adapted


def adapt(module: "Any") -> None:
    global logging
    # A second copy, which a test or a reloading may make, is left as it is.
    if logging is not None or _native._is_sandboxed():
        return
    logging = module
    clear_cache = module.Manager._clear_cache

    def _clear_cache(self: object) -> None:
        clear_cache(self)
        _lineage.note_log_change()

    module.Manager._clear_cache = _clear_cache
    if _lineage.was_spawned():
        from _skerry import child_logging
        child_logging.Link(module).attach()
    _lineage.note_log_change()


def respond(request: "tuple[Any, ...]") -> object:
    """Runs on a thread that lasts for this one request."""
    try:
        return RESPONSES[request[0]](*request[1:])
    finally:
        # A handler that asks for the current thread makes `threading` remember it.
        getattr(sys.modules.get("threading"), "_active", {}).pop(_thread.get_ident(), None)


def describe_levels() -> "tuple[dict[str, int], int, dict[int, str]]":
    """The levels that loggers have been given, that of `logging.disable`, and the names of levels."""
    logging.root.getEffectiveLevel()  # which makes a spawned interpreter catch up with its own ancestors
    loggers = list(logging.root.manager.loggerDict.items())
    levels = {name: int(logger.level) for name, logger in loggers if getattr(logger, "level", 0)}
    levels["root"] = int(logging.root.level)
    names = {int(level): str(name) for level, name in logging._levelToName.items()}
    return levels, int(logging.root.manager.disable), names


def has_handlers(name: str) -> bool:
    return bool(logging.getLogger(name).hasHandlers())


def accept(fields: "dict[str, Any]", served: "set[str]", last: "str | None") -> bool:
    """False if the exception could not cross, and must be sent as text."""
    exception = fields.get("exc_info")
    if isinstance(exception, str):
        return False
    record = logging.makeLogRecord(fields)
    record.relativeCreated = (record.created - logging._startTime) * 1000
    logger = logging.getLogger(record.name)
    if not served and last is None:
        logger.handle(record)
    elif not logger.disabled and logger.filter(record):
        dispatch(logger, record, served, last)
    return True


def dispatch(logger: "Any", record: "Any", served: "set[str]", last: "str | None") -> None:
    """As `Logger.callHandlers`, for a record that passes through several interpreters.

    `served` names the loggers whose handlers a descendant has replaced with its own, and `last` the one beyond which
    the record does not propagate.
    """
    found = bool(served)
    end = logging.getLogger(last) if last is not None else None
    while logger is not None:
        handlers = [] if logger.name in served else list(logger.handlers)
        for handler in handlers:
            found = True
            if type(handler) is not logging.NullHandler:
                served.add(logger.name)
            if record.levelno >= handler.level:
                handler.handle(record)
        if logger is end or not logger.propagate:
            last = logger.name
            break
        logger = logger.parent
    if _lineage.ancestors_log_version():
        from _skerry import child_logging
        if child_logging.forward(logging, record, served, last):
            return
    if not found and logging.lastResort and record.levelno >= logging.lastResort.level:
        logging.lastResort.handle(record)


RESPONSES: "dict[str, Any]" = {"levels": describe_levels, "handlers": has_handlers, "record": accept}
