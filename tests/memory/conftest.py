from tests.support.ledgers import ledger_location  # noqa: F401
from tests.support.memories import clock, shop, world  # noqa: F401
