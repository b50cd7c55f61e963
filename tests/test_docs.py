"""Checks the documentation: links resolve, examples run, and the options, extras and files that it names exist."""

import re
import shlex
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from itertools import filterfalse, pairwise
from pathlib import Path

import click
import pytest

import wmenv
from support import doc_fixtures
from wmenv import wrappers
from wmenv.cli import root_command
from wmenv.worlds.published import PUBLISHED

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Precedes a code block that needs an external resource, such as a server or a checkpoint.
NO_RUN_MARKER = "<!-- needs your own -->\n"
FILE_NAME_COMMENT = re.compile(r"# (\w+\.py)\n")
# Matching commands are only parsed. Their features' tests run them at a smaller size, mocked, or on a virtual display.
PARSE_ONLY_PATTERNS = {
    "human input": r"^wmenv (play|rate)\b|--review|person",
    "a server or a cluster": r"://|--ray",
    "a GPU": r"--gpus",
    "a download": r"--suite (iworld|worldcompass)(?!-)|--metrics \S*(all|image_quality|lpips)|local:|sam2",
    "minutes": r"^wmenv audit|policy\.zip|weights\.pt",
}
PLACEHOLDERS = {"M": "sim", "S": "demo", "/shared/run": "shared/run", "$SLURM_ARRAY_TASK_ID/16": "0/16"}
# Options appended to matching commands to shorten their run time.
SPEEDUP_OPTIONS = {
    r"--suite (demo|\w+-sim)\b": "--sample 1",
    r"^wmenv cases": "--size 416x240 --frames 33",
}


def find_code_blocks(page, language, runnable=None):
    lookbehind = {None: "", True: f"(?<!{NO_RUN_MARKER})", False: f"(?<={NO_RUN_MARKER})"}[runnable]
    return re.findall(rf"{lookbehind}```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def write_example_files(page):
    """Save each Python example whose first line is `# NAME.py` as that file."""
    for block in find_code_blocks(page, "python"):
        if match := FILE_NAME_COMMENT.match(block):
            Path(match[1]).write_text(block, encoding="utf-8")


def extract_commands(page, runnable=None):
    """Return the argument list of each command in the `sh` blocks of `page`."""
    lines = "".join(find_code_blocks(page, "sh", runnable)).replace("\\\n", " ").replace(" && ", "\n").splitlines()
    return [
        [PLACEHOLDERS.get(argument, argument) for argument in argv]
        for line in lines
        if (argv := shlex.split(line, True))
    ]


def parse_command(argv):
    """Parse a wmenv command line with click and return its parameters."""
    return root_command.commands[argv[1]].make_context(argv[1], argv[2:]).params


def can_run(argv):
    if argv[0] != "wmenv" or any(re.search(pattern, " ".join(argv)) for pattern in PARSE_ONLY_PATTERNS.values()):
        return False
    models = [
        argument for previous, argument in pairwise(argv) if previous in ("check", "--model") and argv[1] != "score"
    ]
    return not any(name in PUBLISHED for name in models)


def parametrize_pages(predicate=bool):
    return pytest.mark.parametrize("page", list(filter(predicate, PAGES)), ids=lambda page: page.stem)


@pytest.fixture
def temp_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@parametrize_pages(lambda page: find_code_blocks(page, "python"))
def test_python_examples_run(page, temp_working_directory, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # torch's threads would only compete with the other test worker
    write_example_files(page)
    program = "\n".join(filterfalse(FILE_NAME_COMMENT.match, find_code_blocks(page, "python", runnable=True)))
    for block in find_code_blocks(page, "python", runnable=False):
        compile(block, page.name, "exec")
        program += "".join(re.findall(r"^(?:from|import) wmenv.*\n", block, re.MULTILINE))
    if "stable_baselines3" in program and not find_spec("stable_baselines3"):
        pytest.skip("needs the rl extra")
    for name in re.findall(r'(?<!overlay=)"(\w+\.(?:mp4|jpg))"', program):
        doc_fixtures.create_fixtures(name)
    Path("page.py").write_text(program, encoding="utf-8")
    runner = ["-m", "pytest"] if "\ndef test_" in program else []
    process = subprocess.run([sys.executable, *runner, "page.py"], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.slow
@parametrize_pages(lambda page: any(map(can_run, extract_commands(page, runnable=True))))
def test_shell_examples_run(page, temp_working_directory, cli):
    write_example_files(page)
    for argv in filter(can_run, extract_commands(page, runnable=True)):
        for previous, argument in pairwise(argv):
            if previous not in ("--out", "--overlay"):
                doc_fixtures.create_fixtures(argument)
        line = " ".join(argv)
        extra_options = " ".join(options for pattern, options in SPEEDUP_OPTIONS.items() if re.search(pattern, line))
        status, out, err = cli(*argv[1:], *extra_options.split())
        assert status == 0, f"{line}\n{out}{err}"


@parametrize_pages(lambda page: "```text\n$ wmenv " in page.read_text(encoding="utf-8"))
def test_command_output_matches_documentation(page, temp_working_directory, cli):
    for block in find_code_blocks(page, "text", runnable=True):
        if block.startswith("$ wmenv "):
            line, expected_output = block.split("\n", 1)
            assert cli(*shlex.split(line)[2:]).out.split() == expected_output.split()


@parametrize_pages(extract_commands)
def test_shell_examples_parse(page, temp_working_directory):
    for argv in extract_commands(page):
        if argv[0] == "wmenv" and argv[1] not in ("--help", "--version"):
            if "--reference" in argv:
                Path(argv[argv.index("--reference") + 1]).touch()
            parse_command(argv)
        elif argv[0] == "make":
            subprocess.run([*argv, "--dry-run"], cwd=ROOT, check=True, capture_output=True)


@parametrize_pages()
def test_referenced_options_extras_and_files_exist(page):
    text = page.read_text(encoding="utf-8")
    options = {
        name: {flag for option in command.get_params(click.Context(command)) for flag in option.opts}
        for name, command in root_command.commands.items()
    }
    for name, rest in re.findall(r"`wmenv (\w+)([^`]*)`", text):
        assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= options[name]
    assert set(re.findall(r"`(--[a-z][\w-]*)", text)) <= set().union(*options.values())
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"\w+", " ".join(re.findall(r"(?:\.|wmenv)\[([\w,]+)\]", text)))) <= set(extras)
    files = re.findall(r"(?<![\w/])((?:demos|benchmarks|tests)/[\w/]+\.py)", text)
    assert [file for file in files if not (ROOT / file).exists()] == []


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_valid_link(directory, link):
    path, _, anchor = link.partition("#")
    return (directory / path).exists() and (not anchor or anchor in list_anchors(directory / path))


@parametrize_pages()
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text(encoding="utf-8").replace("](#", f"]({page.name}#"))
    assert [link for link in links if not is_valid_link(page.parent, link)] == []


def test_pages_named_in_the_source_exist():
    files = [ROOT / "CHANGELOG.md"]
    for directory in ("agents", "benchmarks", "demos", "evaluators", "tests", "wmenv"):
        files += (file for file in (ROOT / directory).rglob("*") if file.suffix in (".py", ".html", ".js"))
    links = {
        (str(file), link)
        for file in files
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
    }
    assert links
    assert [(file, link) for file, link in links if not is_valid_link(ROOT, link)] == []


def test_index_links_every_page():
    index = ROOT / "docs/index.md"
    text = index.read_text(encoding="utf-8")
    links = [page.relative_to(index.parent).as_posix() for page in PAGES[1:] if page != index]
    assert [link for link in links if f"({link})" not in text] == []


def test_api_page_has_every_public_name():
    documented = set(re.findall(r"^::: (\S+)", (ROOT / "docs/reference/api.md").read_text(encoding="utf-8"), re.M))
    assert {f"{module.__name__}.{name}" for module in (wmenv, wrappers) for name in module.__all__} <= documented
