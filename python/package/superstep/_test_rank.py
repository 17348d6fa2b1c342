"""The program of each rank of `testing.processes`."""

import ast
import functools
import pickle
import sys
import types
from pathlib import Path
from typing import Any

from . import join


def load(name: str, path: str, explains_assertions: bool) -> types.ModuleType:
    source = Path(path).read_bytes()
    tree = ast.parse(source, path)
    if explains_assertions:
        from _pytest.assertion.rewrite import rewrite_asserts

        rewrite_asserts(tree, source, path)
    # Under another name, a script does not run its `if __name__ == "__main__"` again.
    module = types.ModuleType("__rank__" if name == "__main__" else name)
    module.__file__, module.__package__ = path, name.rpartition(".")[0]
    sys.modules[name] = sys.modules[module.__name__] = module
    exec(compile(tree, path, "exec"), vars(module))
    return module


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        sys.path[:], name, path, qualified_name, is_pytest = pickle.load(file)
        module = load(name, path, is_pytest)
        arguments = pickle.load(file)
    test: Any = functools.reduce(getattr, qualified_name.split("."), module)
    with join() as bsp:
        test._on_each_rank(bsp=bsp, **arguments)


if __name__ == "__main__":
    main()
