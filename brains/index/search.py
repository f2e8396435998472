# OLD
from brains.index.snapshot import IndexedFile as IndexedFile
from brains.index.snapshot import Role as Role
from brains.index.snapshot import SearchIndex

Search = SearchIndex
