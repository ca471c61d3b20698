"""Every #include obeys the order of folders that the architecture page gives."""

import os
import re

DOORS = ("gst/", "python/", "nvenc/")
SOURCE_SUFFIXES = {".h", ".c", ".cpp", ".cu"}


def includes(root, folders):
    """Pairs of a file under the folders and a file of the project that it includes."""
    for folder in folders:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in SOURCE_SUFFIXES:
                continue
            for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE):
                found = [base / name for base in (path.parent, root) if (base / name).is_file()]
                if found:
                    yield os.path.relpath(path, root), os.path.relpath(found[0], root)


def test_the_library_includes_only_from_earlier_folders(root):
    page = (root / "docs/internals/architecture.md").read_text()
    order = re.findall(r"^\| `((?:common|cuda)/\S*)` \|", page, re.MULTILINE)

    def rank(path):
        ranks = [index for index, folder in enumerate(order) if path.startswith(folder)]
        assert ranks, f"{path} is in no folder of the architecture page's table"
        return ranks[0]

    pairs = list(includes(root, ["common", "cuda"]))
    assert pairs
    assert [(file, header) for file, header in pairs if rank(header) > rank(file)] == []


def test_a_door_includes_only_the_c_api_and_its_own_files(root):
    pairs = list(includes(root, DOORS))
    assert pairs
    allowed = {file: ("common/api/", file.split("/")[0] + "/") for file, _ in pairs}
    assert [(file, header) for file, header in pairs if not header.startswith(allowed[file])] == []
