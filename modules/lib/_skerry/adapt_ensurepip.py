"""Debian's `ensurepip` refuses to run outside a virtual environment, with advice that is for its own Python."""
import os
import sys
import sysconfig

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def adapt(ensurepip: "Any") -> None:
    ensurepip._ensurepip_is_disabled_in_debian_for_system = refuse_in_system_prefix


def refuse_in_system_prefix() -> None:
    is_managed = os.path.exists(os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED"))
    if is_managed and sys.prefix == sys.base_prefix:
        sys.exit(f"This Skerry's prefix, {sys.prefix}, belongs to the system. Make a virtual environment, which comes "
                 f"with pip:\n\n    {sys.executable} -m venv FOLDER")
