"""Import and export for the brains of `tests.support.memories`."""

from brains.memory.transfer.exporting import export_memories
from brains.memory.transfer.importing import import_memories
from brains.memory.transfer.model import Upload
from tests.support.memories import PERSON


async def take(brain, text, name="file", caller=PERSON, **options):
    uploads = [Upload(name, text)]
    return await import_memories(brain.context(caller), uploads, **options)


async def give(brain, caller=PERSON, format="jsonl"):
    return await export_memories(brain.context(caller), format)


async def texts(brain, status="active"):
    return sorted(memory.text for memory in (await brain.list(PERSON, status=status)).items)


def counts(report):
    return report.imported, report.duplicates, report.skipped
