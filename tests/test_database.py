from contextlib import closing

import pytest

from brains.database import BestEffortDatabase

SCHEMA = "CREATE TABLE IF NOT EXISTS notes (text TEXT UNIQUE);"
ADD, READ = "INSERT INTO notes VALUES (?)", "SELECT text FROM notes"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "notes.db"


@pytest.fixture
def database(path):
    with closing(BestEffortDatabase(path, SCHEMA, failure_event="notes_failed")) as database:
        database.run(ADD, "first")
        yield database


def test_it_is_private_and_keeps_its_rows_when_opened_again(database, path):
    database.close()
    assert database.run(READ) == [("first",)]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_refused_row_undoes_its_transaction_and_nothing_else(database):
    assert database.run_each(ADD, [["second"], ["first"]]) == []
    assert database.run(READ) == [("first",)]


def test_a_damaged_file_costs_one_statement(database, path):
    database.close()
    path.write_bytes(b"not a database" * 100)
    assert database.run(READ) == []
    database.run(ADD, "again")
    assert database.run(READ) == [("again",)]
