"""The `shapefilters` command. Its imports wait until a command needs them, so `--help` answers at once."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from shapefilters.core.errors import ShapeFiltersError

_EXIT_STATUS = (
    "The exit status is 0 when every case is ok, 1 when some are not, and 2 when nothing could run."
)


def _add_run_options(parser: argparse.ArgumentParser, *, inputs: bool = True) -> None:
    if inputs:
        parser.add_argument(
            "inputs",
            nargs="+",
            type=Path,
            metavar="INPUT",
            help="mesh files, folders of them, or a table of pairs",
        )
    parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder, or one that a run made")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter, as NAME or FILTER.NAME"
    )
    parser.add_argument(
        "--metadata", type=Path, metavar="TABLE", help="CSV or xlsx, with a row for each case"
    )
    parser.add_argument("--scheduler", default="", metavar="ADDRESS", help="run the cases on a Dask cluster")
    parser.add_argument("--timelimit", type=float, metavar="MINUTES", help="for one case; by default 60")
    parser.add_argument("--replace", action="store_true", help="discard the results of other cases in OUT")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shapefilters",
        description="Align, register and compare anatomical surfaces.",
        epilog=_EXIT_STATUS,
    )
    commands = parser.add_subparsers(dest="command", required=True)
    pipelines = ", ".join(sorted(path.stem for path in Path(__file__).parent.glob("*.mlx")))

    run = commands.add_parser("run", help="run a pipeline on a cohort", epilog=_EXIT_STATUS)
    run.add_argument("pipeline", metavar="PIPELINE", help=f"{pipelines}, or the path of an .mlx script")
    _add_run_options(run)

    apply = commands.add_parser("apply", help="run one filter, ours or MeshLab's", epilog=_EXIT_STATUS)
    apply.add_argument("filter", metavar="FILTER", help="its Python name")
    _add_run_options(apply)

    listing = commands.add_parser("list", help="list the filters and pipelines, or describe one")
    listing.add_argument("filter", nargs="?", metavar="FILTER")

    demo = commands.add_parser(
        "demo", help="generate shapes, and run a pipeline on them", epilog=_EXIT_STATUS
    )
    demo.add_argument("pipeline", nargs="?", default="aorta_ssm", metavar="PIPELINE", help=pipelines)
    _add_run_options(demo, inputs=False)

    clean = commands.add_parser("clean", help="remove a run's stored work, with its copies of the inputs")
    clean.add_argument("out", type=Path, metavar="OUT", help="the run's folder; its results stay")

    plugin = commands.add_parser("plugin", help="put the filters in MeshLab's menu")
    plugin.add_argument("action", choices=("install", "status", "uninstall"))
    plugin.add_argument("--meshlab", type=Path, metavar="PROGRAM", help="by default, the first on PATH")
    plugin.add_argument(
        "--source", type=Path, help="MeshLab's source, as a folder or tar file, if apt lacks it"
    )
    plugin.set_defaults(module="shapefilters.meshlab_plugin.commands")
    parser.set_defaults(module="shapefilters.pipelines.commands")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal lacks must not stop a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # The libraries make a million lasting objects; sifting them costs a second.
    atexit.register(gc.freeze)
    try:
        return getattr(import_module(options.module), f"{options.command}_command")(options)
    except ShapeFiltersError as error:
        message, status = str(error), 2
    except OSError as error:
        advice = " If another program has it open, close it there." * isinstance(error, PermissionError)
        file = error.filename2 or error.filename
        message, status = (
            f"{f'{file}: ' if file else ''}{error.strerror or error}.{advice} Finished cases are kept.",
            2,
        )
    except KeyboardInterrupt:
        message, status = "Stopped. The same command goes on from the finished cases.", 130
    print(f"shapefilters: {message}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
