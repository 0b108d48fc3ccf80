"""The command line.

Exit status: 0 done, 1 a verification failed, 2 bad input or usage; from a gate, 3 shown to fail, 4 not shown to pass.
"""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from riskcert import __version__
from riskcert.certificate.wording import printable
from riskcert.errors import InputError, as_command
from riskcert.store.atomic import on_stop_signals

COMMANDS = ("select", "compare", "rank", "verify", "plan", "fit", "predict", "check")


def main(argv: Sequence[str] | None = None) -> int:
    tokens = list(sys.argv[1:] if argv is None else argv)
    _prepare_stdout()
    try:
        return _run(tokens)
    except InputError as error:
        with as_command(tokens):
            _complain("error", error)
        return 2
    except CycloptsError as error:
        _complain("error", _usage_message(error, tokens))
        return 2
    except KeyboardInterrupt as stop:
        signal_number = stop.args[0] if stop.args else signal.SIGINT
        return 128 + signal_number
    except OSError as error:
        _flush_or_discard_stdout()
        if isinstance(error, BrokenPipeError):
            # The reader, such as `head`, has what it wanted.
            return 141
        # Left to Python, this would end with status 1, which means that a verification failed.
        _complain("error", f"{error.filename or 'Reading or writing failed'}: {error.strerror or error}.")
        return 2


def _prepare_stdout() -> None:
    """Characters that the terminal lacks are escaped, and a write that fails raises an error."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    sys.stdout.reconfigure(errors="backslashreplace")
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # Unbuffered, as under PYTHONUNBUFFERED, Python ignores a write that stops short on a full disk.
        sys.stdout = open(  # noqa: SIM115
            sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, errors="backslashreplace", closefd=False
        )


def _run(tokens: list[str]) -> int:
    with warnings.catch_warnings(), on_stop_signals(_stop), as_command(tokens):
        warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
        app = _app(tokens)
        status = app(tokens, exit_on_error=False, print_error=False)
    sys.stdout.flush()
    return status or 0


def _usage_message(error: CycloptsError, tokens: Sequence[str]) -> str:
    reason = str(error)
    if isinstance(error, UnusedCliTokensError):
        unused = " ".join(error.unused_tokens or ())
        reason = f"{unused} was not expected: is an option's name missing before it?"
    command = f"riskcert {tokens[0]}" if tokens[0] in COMMANDS else "riskcert"
    return f"{reason} See {command} --help."


def _flush_or_discard_stdout() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _stop(number: int, _frame: object) -> None:
    """Any signal to stop unwinds the stack as Ctrl-C does, so that temporary files are removed."""
    raise KeyboardInterrupt(number)


def _app(tokens: Sequence[str]) -> App:
    app = App(
        name="riskcert",
        help="Choose a model by its score, and get a guarantee that still holds.\n\n"
        "A race among candidates whose results are paid calls is run from Python, with `riskcert.race`.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    # Only the command that runs is imported.
    for order, name in enumerate(tokens[:1] if tokens and tokens[0] in COMMANDS else COMMANDS):
        app.command(getattr(import_module(f"{__name__}.{name}"), name), sort_key=order)
    return app


def _complain(kind: str, message: object) -> None:
    sys.stderr.write(f"riskcert: {kind}: " + "\n".join(map(printable, str(message).split("\n"))) + "\n")
