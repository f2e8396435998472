import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brains.memory.checks.contradiction import NEGATION, OPPOSITES, VALUES, contradiction, subjects


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ("retry limit is 3", "retry limit is 5", VALUES),
        ("The timeout is 30 seconds.", "The timeout is two minutes.", VALUES),
        ("The project requires Python 3.1.", "The project requires Python 3.10.", VALUES),
        ("The pool size is at least 5.", "The pool size is 2.", VALUES),
        ("Sessions are stored in Redis.", "Sessions are kept in Memcached.", VALUES),
        ("The default branch is master.", "The default branch is main.", VALUES),
        ("Use tabs for indentation.", "Use spaces for indentation.", VALUES),
        ("The database is SQLite.", "We switched the database from SQLite to PostgreSQL.", VALUES),
        ("We use Stripe. Refunds take 5 days.", "Refunds take 10 days.", VALUES),
        ("Note: the timeout is 3 s.", "Decision: the timeout is 5 s.", VALUES),
        ("auth: the timeout is 3 s.", "auth: the timeout is 5 s.", VALUES),
        ("Default branch: main", "The default branch is trunk.", VALUES),
        ("We use PostgreSQL.", "We use MySQL.", VALUES),
        ("重试次数是3", "重试次数是5", VALUES),
        ("The API supports paging.", "The API doesn’t support paging.", NEGATION),
        ("The job retries on timeouts.", "The job never retries.", NEGATION),
        ("save() validates the model.", "The model is not validated by `save`.", NEGATION),
        ("Use uv instead of pip.", "Use pip.", NEGATION),
        ("Caching is enabled.", "Caching is off.", OPPOSITES),
        ("It is safe to restart the broker.", "It is unsafe to restart the broker.", OPPOSITES),
        ("Validate before saving.", "Validate after saving.", OPPOSITES),
    ],
)
def test_conflicts_are_found_from_either_side(a, b, reason):
    assert contradiction(a, b) == contradiction(b, a) == reason
    assert subjects(a) & subjects(b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("retry limit is 3", "page limit is 5"),
        ("Worker 1 handles email.", "Worker 2 handles email."),
        ("Caching is enabled in production.", "Caching is disabled in development."),
        ("The timeout is 30 seconds.", "The timeout is 5 seconds in tests."),
        ("The timeout is 120 s.", "The timeout is 2 minutes."),
        ("The project requires Node 18.", "The project requires Node 18.17."),
        ("The library supports Python 3.10.", "The library supports Python 3.13."),
        ("The project uses Docker.", "The project uses TypeScript."),
        ("The client calls the server.", "The server never calls the client."),
        ("Validation happens before saving.", "Saving happens after validation."),
        ("The argument isn't optional.", "The argument is required."),
        ("The public API is cached.", "The private API is cached."),
        ("auth: the timeout is 3 s.", "billing: the timeout is 5 s."),
        ("Maria: Thanks, John!", "Maria: Looks good."),
        ("Deploys are manual.", "Deploys take an hour."),
        ("The project uses Python.", "The project uses TypeScript."),
        ("We use PostgreSQL.", "We use Redis."),
        ("Never use mocks.", "Mocks are slow."),
        ("The cache is not shared.", "The cache key is shared."),
        ("The limit used to be 3.", "The limit is 5."),
        ("See README.md for more.", "See INSTALL.md for more."),
        ("Routes are defined in app/.", "Routes are defined in app/urls.py."),
    ],
)
def test_compatible_statements_are_left_alone(a, b):
    assert contradiction(a, b) is None
    assert contradiction(b, a) is None


WORDS = (
    "the cache is not , if 3 5s v1.2 >4 on off in before rather than we a Redis and : = ( ) ² ٣ ſ"
)
TEXTS = st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4), max_size=9).map(" ".join)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(TEXTS, TEXTS)
def test_any_text_agrees_with_itself_and_conflicts_share_a_subject(a, b):
    assert contradiction(a, a) is None
    assert contradiction(a, b) is None or subjects(a) & subjects(b)
