"""What the module raises, besides ValueError and TypeError for a bad argument."""


class Error(Exception):
    """The platform refused a request, or did not answer. In that case `status` is 0."""

    __module__ = "meitner"

    def __init__(self, message: str, code: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Conflict(Error):  # noqa: N818
    """A key does not have the version that was expected."""

    __module__ = "meitner"


def unanswered(cause: OSError) -> Error:
    if isinstance(cause, TimeoutError):
        return Error("no answer came in time; the request may still take effect", "timeout")
    message = f"the connection to the platform failed; the request may have taken effect: {cause}"
    return Error(message, "connection_failed")
