"""The `accy` command."""

import argparse
import sys
from collections.abc import Sequence

from accy.cli.devices import print_devices
from accy.errors import AccyError
from accy.vulkan.install import install_kompute


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (AccyError, OSError) as error:
        print(f"accy {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="accy", description="Set up and inspect accy's devices.")
    commands = parser.add_subparsers(dest="command", required=True)

    devices = commands.add_parser("devices", help="list the devices, and say why any is missing")
    devices.set_defaults(run=lambda _: print_devices())

    install = commands.add_parser("install-kompute", help="build and install Kompute, for Vulkan")
    install.add_argument("--rebuild", action="store_true", help="ignore any earlier build")
    install.set_defaults(
        run=lambda given: install_kompute(
            lambda line: print(line, flush=True), rebuild=given.rebuild
        )
    )
    return parser
