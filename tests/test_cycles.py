"""No module imports itself and no header includes itself, however indirectly, and not even inside a function."""

import os
import re
from graphlib import TopologicalSorter

import grimp

from workspace import REPOSITORY


def test_modules():
    graph = grimp.build_graph("offlens", "offlens_lsp", "offlens_devices", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises an error that lists the cycle
    assert order.index("offlens.build.passes") < order.index("offlens.build.units")


def test_the_headers_of_the_runtime():
    runtime, includes = REPOSITORY / "engine/offlens/runtime", {}
    for header in runtime.rglob("*.h"):
        names = re.findall(r'#include "(.*)"', header.read_text())
        includes[str(header)] = [os.path.normpath(header.parent / name) for name in names]
    order = list(TopologicalSorter(includes).static_order())
    assert order.index(f"{runtime}/common/support.h") < order.index(f"{runtime}/counts/private.h")
