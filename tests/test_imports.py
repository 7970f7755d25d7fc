"""import-linter holds the order of the folders. This holds that no files import each other in a circle."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other():
    graph = grimp.build_graph("aheadscore", "aheadscore_airflow", cache_dir=None)
    # The package's own names load on first use, so its __init__ leads to none of them.
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules - {"aheadscore"}}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
