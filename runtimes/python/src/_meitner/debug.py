"""Lets a debugger attach, under `meitner dev --debug`."""

import os
import sys

from .packages import DEBUGGER
from .source import Source


def listen(source: Source) -> None:
    # Only one process can have the port, so those that this one starts are not told of it.
    port = int(os.environ.pop("MEITNER_DEBUG_PORT"))
    # It warns that the standard library's frozen modules take no breakpoints.
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    sys.path.append(f"{source.root}/{DEBUGGER}")
    try:
        import debugpy
    except ModuleNotFoundError:
        print("No debugger can attach: the build did not install debugpy.", file=sys.stderr)
        return
    # A separate adapter would open more ports, and one of them could be taken for a server's.
    debugpy.listen(("127.0.0.1", port), in_process_debug_adapter=True)
    if theirs := os.environ.get("MEITNER_DEBUG_SOURCE"):
        import pydevd_file_utils

        is_file = theirs.endswith(".py")
        pydevd_file_utils.setup_client_server_paths(
            [(theirs, source.file if is_file else source.root)]
        )
