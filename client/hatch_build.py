"""Builds waybill-client from the files that the server's distribution has too."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = ("waybill/__init__.py", "waybill/py.typed", "waybill/v1", "waybill/client")


class SharedSources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An unpacked source distribution has them already.
        if not Path(self.root, "PKG-INFO").exists():
            build_data["force_include"].update({f"../{path}": path for path in SOURCES})
