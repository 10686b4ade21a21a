"""Print accuracy, time and peak memory beside other tools, as Markdown."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.data import Data
from benchmarks.harness import describe_machine

SUITES = ["solver", "region", "snake", "objects", "threads", "files", "tiling"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("data", nargs="?", type=Path, help="folder of data sets (default: generated)")
parser.add_argument("--only", choices=SUITES, action="append", help="run this suite; repeatable")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    print(describe_machine())
    for suite in arguments.only or SUITES:
        import_module(f"benchmarks.{suite}").run(Data(arguments.data))
