# OLD
from brains.index.parsing import Policy as Policy
from brains.index.parsing import Readers as Readers
