"""The `accy` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import accy
from accy.cli import check, devices, explain, export, tune

_COMMANDS = {
    "devices": devices,
    "check": check,
    "tune": tune,
    "explain": explain,
    "export": export,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="accy", description="Check, tune, inspect and export accy's kernels.")
    parser.add_argument("--version", action="version", version=f"accy {accy.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    given = parser.parse_args(argv)
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    try:
        return int(_COMMANDS[given.command].run(given))
    except (accy.AccyError, MemoryError, OSError, OverflowError, TypeError, ValueError) as error:
        print(f"accy {given.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"accy {given.command}: interrupted", file=sys.stderr)
        return 130
