"""Prepares a Python that a function starts, or that runs its server. `site` imports this."""

import os
import sys

_HERE = os.path.dirname(__file__)

sys.path.insert(0, os.path.dirname(_HERE))
from _meitner import children  # noqa: E402

sys.path[:] = [entry for entry in sys.path[1:] if entry != _HERE]
children.prepare()
children.customize()
