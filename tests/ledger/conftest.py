from tests.support.ledgers import ledger, ledger_location

__all__ = ["ledger", "ledger_location"]
