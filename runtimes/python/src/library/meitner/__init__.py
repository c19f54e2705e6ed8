"""A function's state, calls to its siblings, and topics. `meitner.aio` has the async forms.

Functions pay for this import at each cold start. So it uses the C halves of the standard library,
and its modules define `TYPE_CHECKING` themselves to avoid `typing`.
"""

from ._blocking import State, Transaction, call, publish
from ._errors import Conflict, Error
from ._http import Response
from ._keys import Entry

__all__ = [
    "Conflict",
    "Entry",
    "Error",
    "Response",
    "State",
    "Transaction",
    "call",
    "publish",
    "state",
]

state = State()
