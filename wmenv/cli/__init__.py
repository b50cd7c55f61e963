"""The `wmenv` command. Subcommands import their dependencies lazily, so that `--help` is fast."""

import atexit
import errno
import gc
import io
import os
import sys

import click

from wmenv.cli.audit import audit_command
from wmenv.cli.cases import cases_command
from wmenv.cli.check import check_command
from wmenv.cli.collect import collect_command
from wmenv.cli.compare import compare_command
from wmenv.cli.export import export_command
from wmenv.cli.listing import list_command
from wmenv.cli.play import play_command
from wmenv.cli.pose import pose_command
from wmenv.cli.rate import rate_command
from wmenv.cli.report import report_command
from wmenv.cli.run import run_command
from wmenv.cli.score import score_command
from wmenv.errors import InputError, WmenvError
from wmenv.runs.compilation import call_on_first_compilation

EXIT_INCOMPLETE, EXIT_USAGE_ERROR, EXIT_INTERRUPTED = 1, 2, 130
COMPILATION_NOTICE = "wmenv: one-time compilation for this machine; this can take a minute"


@click.group(
    "wmenv",
    commands=[
        run_command,
        score_command,
        report_command,
        compare_command,
        rate_command,
        export_command,
        collect_command,
        cases_command,
        pose_command,
        play_command,
        list_command,
        check_command,
        audit_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="wmenv")
def root_command() -> None:
    """Run and score video world models.

    Exit status: 0 if every episode was measured, regardless of its score; 1 if any is failed or unscored;
    2 for a usage error or invalid input.
    """


def main(arguments: list[str] | None = None) -> int:
    # Inherited by workers. The matrices are small, so BLAS threads would only oversubscribe the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe's encoding may lack the arrow characters
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and results create millions of acyclic objects, which the collector would scan repeatedly and at exit.
    gc.set_threshold(10_000)  # not higher: one reference cycle can keep a video's frames alive
    atexit.register(gc.freeze)
    try:
        with call_on_first_compilation(print_compilation_notice):
            return root_command.main(arguments, "wmenv", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return EXIT_USAGE_ERROR
    except click.ClickException as error:
        return _report_error(error.format_message(), EXIT_USAGE_ERROR)
    except click.Abort:
        return _report_error("interrupted", EXIT_INTERRUPTED)
    except WmenvError as error:
        return _report_error(str(error), EXIT_USAGE_ERROR if isinstance(error, InputError) else EXIT_INCOMPLETE)
    except UnicodeEncodeError as error:  # a file name in a legacy encoding, which JSON cannot represent
        return _report_error(f"{error.object[-200:]!r} is not valid {error.encoding}; rename it", EXIT_USAGE_ERROR)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _report_error("the disk is full; stored episodes are kept, so free space and rerun", EXIT_INCOMPLETE)
        return _report_error(f"{error.filename}: {error.strerror}" if error.filename else str(error), EXIT_USAGE_ERROR)


def print_compilation_notice() -> None:
    print(COMPILATION_NOTICE, file=sys.stderr)  # a progress bar replaces sys.stderr, to print above itself


def _report_error(message: str, status: int) -> int:
    print(f"wmenv: {message}", file=sys.stderr)
    return status
