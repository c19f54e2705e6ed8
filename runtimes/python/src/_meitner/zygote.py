"""The warm interpreter, which forks an instance whenever the agent asks."""

import _ctypes
import _signal  # type: ignore[import-not-found]
import _socket
import builtins
import gc
import os
import sys

from . import hooks, instance, packages
from .wire import Channel

_CONTROL_FD = 3
_HOME_FD = 237
_FIVE_FDS = _socket.CMSG_SPACE(5 * 4)
# The same number on every architecture.
_LANDLOCK_RESTRICT_SELF = 446
# All of `ctypes` would take milliseconds to import.
_SYSCALL: int = _ctypes.dlsym(_ctypes.dlopen(None), "syscall")  # type: ignore[arg-type]


def run(variant: str) -> None:
    """Serves the agent until it closes the control socket."""
    _prepare()
    if os.environ.pop("MEITNER_INSTANCE", None):
        _be_instance()
    if variant == "warm":
        from .warm import preload

        preload.run(Channel(os.dup(_CONTROL_FD)))
    # The kernel reaps the short-lived middle processes, so a burst of forks never waits.
    _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
    control = _socket.socket(fileno=_CONTROL_FD)
    control.setblocking(True)
    cold = variant == "flask"
    while True:
        # Never wait for the packages here: an instance can, and can report their failure.
        if cold and packages.attach():
            _preload_flask()
            cold = False
        # Collections in an instance then leave the zygote's pages untouched, and so shared.
        gc.freeze()
        byte, attached, _, _ = control.recvmsg(1, _FIVE_FDS, _socket.MSG_CMSG_CLOEXEC)
        if not byte:
            return
        fds = [fd for _, _, data in attached for fd in memoryview(data).cast("i")]
        try:
            if os.fork() == 0:
                control.close()
                _become_instance(fds, variant)
        except OSError as error:
            print(f"Cannot start an instance: {error}", file=sys.stderr)
        for fd in fds:
            os.close(fd)


def _prepare() -> None:
    """Does once what every instance would otherwise do for itself."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # These come from `site`, which -S leaves out.
    vars(builtins).update(exit=sys.exit, quit=sys.exit)
    del sys.argv[1:]
    hooks.install()
    # The first compilation in a process builds the AST types, which takes a millisecond.
    compile("", "", "exec")


def _be_instance() -> None:
    """Never returns. This process has the function's variables already, so it forks no others."""
    os.set_inheritable(_CONTROL_FD, False)
    # `site` would see to this, so that a relative PYTHONPATH outlasts a change of directory.
    sys.path[:] = map(os.path.abspath, sys.path)
    instance.run(Channel(_CONTROL_FD), may_switch=False, is_fresh=True)


def _preload_flask() -> None:
    try:
        from . import flask_style

        flask_style.warm_up()
    except Exception as error:
        # Each instance meets the same error, and reports it to the function's owner.
        print(f"Cannot preload Flask: {error!r}", file=sys.stderr)


def _enter_home(home: int, rulesets: list[int]) -> None:
    """Landlock binds only the calling thread, so this comes before the last fork."""
    os.dup2(home, _HOME_FD)
    os.close(home)
    os.chdir(f"/proc/self/fd/{_HOME_FD}/tmp")
    for ruleset in rulesets:
        arguments = (_LANDLOCK_RESTRICT_SELF, ruleset, 0)
        if _ctypes.call_function(_SYSCALL, arguments):
            raise OSError("Landlock refused to confine the instance")
        os.close(ruleset)


def _become_instance(fds: list[int], variant: str) -> None:
    """Never returns. Each fork reseeds `random`, through the hook that it registers itself."""
    try:
        socket, stdout, stderr, home, *rulesets = fds
        _enter_home(home, rulesets)
        if os.fork():
            os._exit(0)
        os.setsid()
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        for fd, standard in ((stdout, 1), (stderr, 2)):
            os.dup2(fd, standard)
            os.close(fd)
            os.set_blocking(standard, True)
        instance.run(Channel(socket), may_switch=not variant)
    except BaseException as error:
        sys.__excepthook__(type(error), error, error.__traceback__)
    finally:
        os._exit(1)
