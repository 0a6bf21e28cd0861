"""Build and install Kompute, for Vulkan."""

import argparse
from functools import partial

from accy.vulkan.install import install_kompute


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rebuild", action="store_true", help="ignore any earlier build")


def run(given: argparse.Namespace) -> int:
    install_kompute(partial(print, flush=True), rebuild=given.rebuild)
    return 0
