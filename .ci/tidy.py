"""Runs clang-tidy on C++ files: tidy.py CLANG_TIDY BUILD_DIR FILE...

Most of a file's time goes in its headers, so a folder's files are checked as one. Private names can clash
there, so a file that is blamed in company is checked again alone, and only that can fail it.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Unused ones are reported in the main file only, and so is a repeated include.
USING_OR_ALIAS = re.compile(r"^\s*(using (?!namespace )[^=;]*;|namespace \w+ =)", re.MULTILINE)
INCLUDE = re.compile(r"^\s*#\s*include\s*(\S+)", re.MULTILINE)


def must_be_main_file(file: Path) -> bool:
    text = file.read_text()
    includes = INCLUDE.findall(text)
    return bool(USING_OR_ALIAS.search(text)) or len(set(includes)) < len(includes)


def compiler_flags(build: Path) -> list[str]:
    """What any target is compiled with, since Meson lists no command for the files of a unity build."""
    entries = json.loads((build / "compile_commands.json").read_text())
    words = (word for entry in entries for word in shlex.split(entry["command"]))
    flags = dict.fromkeys(word for word in words if word.startswith(("-std=c++", "-D", "-isystem")))
    # Compiler warnings are the build's to judge.
    return [*flags, f"-I{Path.cwd()}", f"-I{Path.cwd()}/common/api", "-w", "-ferror-limit=0"]


class Checker:
    def __init__(self, program: str, build: Path) -> None:
        self._command = [program, "--quiet", "--config-file=.clang-tidy"]
        self._flags = compiler_flags(build)

    def complaints(self, file: Path) -> str:
        command = [*self._command, str(file), "--", *self._flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return f"{done.stdout}{done.stderr}{file} fails\n" if done.returncode else ""

    def suspects(self, files: list[Path]) -> list[Path]:
        """The files that cannot be shown to pass together."""
        if len(files) < 2:
            return files
        with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
            unit.writelines(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files)
            unit.flush()
            output = self.complaints(Path(unit.name))
        if not output:
            return []
        blamed = [file for file in files if re.search(rf"{re.escape(str(file))}:\d+:\d+: error", output)]
        return blamed + self.suspects([file for file in files if file not in blamed]) if blamed else files


def main(program: str, build: str, *names: str) -> int:
    checker = Checker(program, Path(build))
    alone: list[Path] = []
    folders: dict[Path, list[Path]] = defaultdict(list)
    for file in (Path(name).resolve() for name in names):
        (alone if must_be_main_file(file) else folders[file.parent]).append(file)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for suspects in pool.map(checker.suspects, folders.values()):
            alone += suspects
        complaints = "".join(pool.map(checker.complaints, alone))
    print(f"{complaints}clang-tidy checked {len(names)} files, {len(alone)} of them alone")
    return int(bool(complaints))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
