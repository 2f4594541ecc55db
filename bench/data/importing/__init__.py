"""From a shop's raw export to a dataset folder."""

from bench.data.importing.bundles import Split
from bench.data.importing.export import Export
from bench.data.importing.importer import import_export

__all__ = ["Export", "Split", "import_export"]
