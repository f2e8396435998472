from tests.support.ledgers import ledger, ledger_location
from tests.support.memories import clock
from tests.support.upkeep import new_brain, readers, register, registration

__all__ = ["clock", "ledger", "ledger_location", "new_brain", "readers", "register", "registration"]
