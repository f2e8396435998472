# OLD
from brains.ledger.tables import decoding as decoding
