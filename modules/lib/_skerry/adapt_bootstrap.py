"""Makes the setting up of importlib safe beside other threads.

It walks over `sys.modules`, which another thread's import would change meanwhile, so it is given a copy to walk over.
"""
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NEEDED_BY_SETUP = "_thread", "_warnings", "_weakref"


def adapt(bootstrap: "Any") -> None:
    set_up = bootstrap._setup

    def set_up_on_a_copy(real_sys: "Any", imp: "Any") -> None:
        bootstrap._setup = set_up
        for name in NEEDED_BY_SETUP:
            __import__(name)
        stand_in = type(sys)("sys")
        vars(stand_in).update(modules=sys.modules.copy(), builtin_module_names=sys.builtin_module_names)
        set_up(stand_in, imp)
        bootstrap.sys = real_sys

    bootstrap._setup = set_up_on_a_copy
