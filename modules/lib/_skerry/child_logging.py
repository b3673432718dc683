"""What `logging` does in a spawned interpreter: it follows the levels of its ancestors, and hands them its records.

A call that logs returns once the ancestor's handlers have run, as it would on a thread. So records keep their order,
also among messages and prints, and none is lost when the interpreter is killed.
"""
import sys
from functools import wraps

import _lineage
from _lineage import ancestors_log_version
from _skerry import adapt_logging
from _skerry.crossing import Expendable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PLAIN_TYPES = frozenset([str, int, float, bool, bytes, type(None)])
# With one of these, `basicConfig` asks for more than that records be seen somewhere.
DESTINATIONS = "filename", "stream", "handlers", "force"


class Link:
    def __init__(self, logging: "Any") -> None:
        self.logging = logging
        self.version = 0  # of the ancestors' levels, when they were last taken
        self.inherited: set[str] = set()  # the loggers that have their level from an ancestor
        self.chosen: set[str] = set()  # and those that have it from this interpreter
        self.inherited_disable = 0
        self.is_configured_above = False

    def attach(self) -> None:
        logger = self.logging.Logger
        self.follow_levels(logger)
        self.note_choices(logger)
        self.forward_records(logger)
        self.count_handlers_above(logger)
        self.defer_configuration()

    def follow_levels(self, logger: "Any") -> None:
        is_enabled, effective_level = logger.isEnabledFor, logger.getEffectiveLevel

        @wraps(is_enabled)
        def isEnabledFor(own: object, level: int) -> "Any":
            if ancestors_log_version() != self.version:
                self.take_levels()
            return is_enabled(own, level)

        @wraps(effective_level)
        def getEffectiveLevel(own: object) -> "Any":
            if ancestors_log_version() != self.version:
                self.take_levels()
            return effective_level(own)

        logger.isEnabledFor, logger.getEffectiveLevel = isEnabledFor, getEffectiveLevel

    def take_levels(self) -> None:
        logging, manager = self.logging, self.logging.root.manager
        version = ancestors_log_version()  # read first, so that a change meanwhile is noticed next time
        answer = _lineage.ask_about_logging(("levels",))
        if answer:
            levels, disabled, names = answer
            for name in (self.inherited | levels.keys()) - self.chosen:
                logging.getLogger(name).level = levels.get(name, logging.NOTSET)
            self.inherited = set(levels)
            for level in names.keys() - logging._levelToName.keys():
                logging.addLevelName(level, names[level])
            if manager.disable == self.inherited_disable:
                manager.disable = self.inherited_disable = disabled
            manager._clear_cache()
        self.version = version

    def note_choices(self, logger: "Any") -> None:
        set_level = logger.setLevel

        @wraps(set_level)
        def setLevel(own: "Any", level: "int | str") -> None:
            set_level(own, level)
            caller = sys._getframe().f_back
            if caller and caller.f_code.co_name == "<module>" and caller.f_globals.get("__name__") != "__main__":
                # The ancestor's import of this module did the same, and its program may since have overruled that.
                self.version = 0
            else:
                self.chosen.add(own.name)

        logger.setLevel = setLevel

    def forward_records(self, logger: "Any") -> None:
        call_handlers = logger.callHandlers

        @wraps(call_handlers)
        def callHandlers(own: "Any", record: "Any") -> None:
            # One that was made without `getLogger` has no counterpart.
            is_listed = own.parent is not None or own is self.logging.root
            if is_listed and ancestors_log_version():
                adapt_logging.dispatch(own, record, set(), None)
            else:
                call_handlers(own, record)

        logger.callHandlers = callHandlers

    def count_handlers_above(self, logger: "Any") -> None:
        """A module may add a handler only if there is none, and must find here what it found in the ancestor."""
        has_handlers = logger.hasHandlers

        @wraps(has_handlers)
        def hasHandlers(own: "Any") -> bool:
            return bool(has_handlers(own) or _lineage.ask_about_logging(("handlers", own.name)))

        logger.hasHandlers = hasHandlers

    def defer_configuration(self) -> None:
        """`basicConfig` does nothing once the root has handlers, and an ancestor's count. `logging.info` calls it."""
        configure = self.logging.basicConfig

        @wraps(configure)
        def basicConfig(**options: object) -> None:
            has_destination = any(options.get(name) for name in DESTINATIONS)
            if has_destination or not self.has_handlers_above():
                configure(**options)

        self.logging.basicConfig = basicConfig

    def has_handlers_above(self) -> bool:
        if not self.is_configured_above:
            self.is_configured_above = bool(_lineage.ask_about_logging(("handlers", "root")))
        return self.is_configured_above


def forward(logging: "Any", record: "Any", served: "set[str]", last: "str | None") -> bool:
    """False if no ancestor has taken the record."""
    try:
        answer = _lineage.ask_about_logging(("record", fields_of(record), served, last))
        if answer is False:
            answer = _lineage.ask_about_logging(("record", fields_as_text(logging, record), served, last))
    except RecursionError:
        raise
    except Exception:
        # As for a handler that cannot format it.
        logging.Handler().handleError(record)
        return True
    return bool(answer)


def fields_of(record: "Any") -> "dict[str, object]":
    fields = dict(vars(record))
    message, arguments = record.msg, record.args
    if arguments:
        is_plain = type(message) is str and type(arguments) is tuple and PLAIN_TYPES.issuperset(map(type, arguments))
    else:
        is_plain = type(message) in (str, dict, list)
    # Any other object is turned into text here, where its `__str__` finds all that it needs.
    if not is_plain:
        fields.update(msg=record.getMessage(), args=())
    return {name: value if type(value) in PLAIN_TYPES else Expendable(value) for name, value in fields.items()}


def fields_as_text(logging: "Any", record: "Any") -> "dict[str, object]":
    fields: dict[str, object] = {name: value if type(value) in PLAIN_TYPES else repr(value)
                                 for name, value in vars(record).items()}
    fields.update(msg=record.getMessage(), args=(), exc_info=None)
    if record.exc_info and not record.exc_text:
        fields["exc_text"] = logging.Formatter().formatException(record.exc_info)
    return fields
