"""A real work tree, and the things that people, editors and git do to one."""

import ast
import os
import shutil
import subprocess
from itertools import count

from hypothesis import strategies as st

from tests.support.repos import commit, git, make_repo, write

WORD = "harvest"  # in every chunk of every source file, so one query finds them all
OUTSIDE = "trespass"  # only in files outside the root

_repositories = count()

# Few names, so that steps collide. `a` and `b` are by turns files and folders.
folders = st.sampled_from(["", "a/", "a/b/", "b/", "build/"])
_names = st.sampled_from(["x.py", "y.py", "z.py", "notes.md", "run.log", "a", "b"])
paths = st.builds(str.__add__, folders, _names)
picks = st.integers(0, 60)  # a place in a list of what exists

ignore_files = st.one_of(
    st.builds(str.__add__, folders, st.sampled_from([".gitignore", ".gardenerignore"])),
    st.just(".git/info/exclude"),
)
_patterns = st.sampled_from(["*.log", "build/", "a", "/b", "x.py", "a/**", "!x.py", "!build/"])
ignore_texts = st.lists(_patterns, max_size=3).map("\n".join)


def _module(values, indent):
    return "\n".join(
        f"def {name}():\n{indent}return {WORD}({value})\n" for name, value in values.items()
    )


# Values are of one length, so many edits keep a file's size. The indent is mere layout.
sources = st.builds(
    _module,
    st.dictionaries(st.sampled_from(["sow", "reap", "prune"]), st.integers(1, 3), min_size=1),
    st.sampled_from(["    ", "  "]),
)

GIT_COMMANDS = [
    ("checkout", "-qf", "main"),
    ("checkout", "-qf", "other"),
    ("checkout", "-q", "-"),
    ("stash", "-q", "--include-untracked"),
    ("stash", "pop", "-q"),
    ("reset", "-q", "--hard", "HEAD~"),
    ("clean", "-qfdx"),
    ("add", "-f", "."),
    ("rm", "-qrf", "--cached", "."),
]


class WorkTree:
    def __init__(self, folder):
        self.outside = write(folder / "outside", {"x.py": _module({OUTSIDE: 1}, "    ")})
        self.root = folder / "shop"
        self.create()

    def create(self):
        """A repository that shares no commit with any before it."""

        def text(**values):
            return _module(values, "    ")

        files = {"x.py": text(sow=1, reap=1), "a/y.py": text(prune=1), "a/b/z.py": text(sow=2)}
        own = {".gitignore": f"# {next(_repositories)}\n*.log\nbuild/\n"}
        make_repo(self.root, files | own)
        git(self.root, "checkout", "-qb", "other")
        (self.root / "a/y.py").rename(self.root / "y.py")
        commit(self.root, {"x.py": text(sow=3, reap=1), ".gitignore": "*.log\n"})
        git(self.root, "checkout", "-q", "main")
        write(self.root, {"build/x.py": text(reap=2), "run.log": text(reap=3)})

    def entries(self):
        """Files, links and folders, ignored ones too."""
        found = []
        for folder, inner, files in os.walk(self.root):
            inner[:] = [name for name in inner if name != ".git"]
            found += [os.path.relpath(f"{folder}/{name}", self.root) for name in inner + files]
        return sorted(found)

    def pick(self, number, where=lambda place: True):
        found = [path for path in self.entries() if where(self.root / path)]
        return found[number % len(found)] if found else None

    def write(self, path, text, how="in place"):
        file = self.root / path
        if not is_file(file) or self._is_behind_a_link(path):
            self._make_way(path)
            how = "in place"
        if how == "by rename":
            draft = file.with_name(f"{file.name}.tmp")
            draft.write_text(text)
            draft.replace(file)
        elif how == "with a backup":
            backup = file.rename(file.with_name(f"{file.name}~"))
            file.write_text(text)
            backup.unlink()
        elif how == "keeping its time":
            before = file.stat()
            file.write_text(text)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        else:
            file.write_text(text)

    def remove(self, path):
        place = self.root / path
        if is_folder(place):
            shutil.rmtree(place)
        else:
            place.unlink(missing_ok=True)

    def rename(self, old, new):
        if f"{new}/".startswith(f"{old}/") or old.startswith(f"{new}/"):
            return
        self._make_way(new)
        (self.root / old).rename(self.root / new)

    def link(self, path, target):
        self._make_way(path)
        (self.root / path).symlink_to(target)

    def git(self, *arguments):
        """Git may refuse, as with a stash that conflicts. Whatever it leaves is a tree too."""
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", "-C", self.root, *identity, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def outside_the_sparse_checkout(self):
        return {line[2:] for line in self.git("ls-files", "-t").splitlines() if line[0] == "S"}

    def lines(self, path, first, last):
        return (self.root / path).read_text().splitlines()[first - 1 : last]

    def functions(self, path):
        """Each function's syntax tree, by Python's own parser. None if the file does not parse."""
        if not is_file(self.root / path) or self._is_behind_a_link(path):
            return {}
        try:
            body = ast.parse((self.root / path).read_text()).body
        except SyntaxError:
            return None
        return {each.name: ast.dump(each) for each in body if isinstance(each, ast.FunctionDef)}

    def _is_behind_a_link(self, path):
        return os.path.realpath(self.root / path) != str(self.root / path)

    def _make_way(self, path):
        """Makes all above `path` real folders, and `path` itself free."""
        place = self.root
        for name in path.split("/")[:-1]:
            place /= name
            if not is_folder(place):
                place.unlink(missing_ok=True)
                place.mkdir()
        self.remove(path)


def is_file(place):
    return not place.is_symlink() and place.is_file()


def is_folder(place):
    return not place.is_symlink() and place.is_dir()
