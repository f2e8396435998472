"""Secrets known by their shape: private keys, vendors' tokens, random strings."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise

from brains.secrets.findings import FILLER, Found, is_placeholder

_GAP = r"""(?:\\[rn]|b(?=["'])|[\s"'`+,.>#\\])*+"""
_PRIVATE_KEY = re.compile(
    rf"""-{{4,5}}\ ?BEGIN\ [A-Z0-9 ]{{0,20}}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{{4,5}}
    (?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,80}})*
    (?P<body>(?:{_GAP}[\w+/=]{{16,}}+)+(?:(?:{_GAP}[\w+/=]++){{1,2}}(?={_GAP}-{{4,5}}\ ?END))?)
    (?:{_GAP}-{{4,5}}\ ?END\ [A-Z0-9 ]{{1,40}}-{{4,5}})?""",
    re.VERBOSE,
)
_KEY_LINE = re.compile(r"""\\[rn]|\bb(?=["'])|(\+*[\w/=][\w+/=]*)""")
_REST_OF_TOKEN = re.compile(r"(?:[\w-]|\.(?=[\w-]{16}))*", re.ASCII)

_PLUGINS = {
    "AWS key": "aws.AWSKeyDetector",
    "Azure key": "azure_storage_key.AzureStorageKeyDetector",
    "Discord token": "discord.DiscordBotTokenDetector",
    "GitHub token": "github_token.GitHubTokenDetector",
    "GitLab token": "gitlab_token.GitLabTokenDetector",
    "JSON web token": "jwt.JwtTokenDetector",
    "Mailchimp key": "mailchimp.MailchimpDetector",
    "OpenAI key": "openai.OpenAIDetector",
    "PyPI token": "pypi_token.PypiTokenDetector",
    "SendGrid key": "sendgrid.SendGridDetector",
    "Slack token": "slack.SlackDetector",
    "Square secret": "square_oauth.SquareOAuthDetector",
    "Stripe key": "stripe.StripeDetector",
    "Telegram token": "telegram_token.TelegramBotTokenDetector",
    "Twilio key": "twilio.TwilioKeyDetector",
}
_MISSED_BY_PLUGINS = [
    ("API key", r"sk-(?:ant|proj|svcacct|or)-[\w-]{20}|sk-[A-Za-z0-9]{20}"),
    ("GitHub token", r"github_pat_\w{30}"),
    ("Google key", r"AIza[\w-]{30}|GOCSPX-[\w-]{20}|ya29\.[\w-]{20}"),
    ("Hugging Face token", r"hf_[A-Za-z0-9]{30}"),
    ("npm token", r"npm_[A-Za-z0-9]{30}"),
    ("Slack token", r"xapp-\d-[\w-]{20}"),
    ("Stripe key", r"[rs]k_(?:test|live)_[A-Za-z0-9]{16}|whsec_[A-Za-z0-9]{24}"),
]


def private_keys(text: str) -> Iterator[Found]:
    return (Found(*key.span(), "private key") for key in _PRIVATE_KEY.finditer(text))


def key_lines(text: str) -> Iterator[Found]:
    """A private key line by line, which leaves the quotes and escapes between them in place."""
    for key in _PRIVATE_KEY.finditer(text):
        for line in _KEY_LINE.finditer(text, *key.span("body")):
            if line[1] and not is_placeholder(line[1]):
                yield Found(*line.span(1), "private key")


@cache
def _vendor_patterns() -> list[tuple[str, re.Pattern[str]]]:
    """The plugins' own patterns, without detect-secrets' scanner and its global settings."""
    patterns = []
    for kind, plugin in _PLUGINS.items():
        module, name = plugin.split(".")
        detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        # A pattern that spells out quotes reads an assignment, which `names` does in any layout.
        patterns += [(kind, found) for found in detector.denylist if '"' not in found.pattern]
    return patterns + [(kind, re.compile(pattern)) for kind, pattern in _MISSED_BY_PLUGINS]


def vendor_tokens(text: str) -> Iterator[Found]:
    for kind, pattern in _vendor_patterns():
        for match in pattern.finditer(text):
            start = match.start()
            if re.search(r"(?<!\\)(?<!bo)[A-Za-z0-9]\Z", text[max(0, start - 3) : start]):
                continue  # The middle of a word, though not after "\n" or Telegram's "bot".
            rest = _REST_OF_TOKEN.match(text, match.end() - text.endswith(".", 0, match.end()))
            end = rest.end() if rest else match.end()
            if not FILLER.search(text, start, end):
                yield Found(start, end, kind)


_LONG_STRING = re.compile(r"(?:(?<![\w+/.\\-])|(?<=\\[nrt]))[\w+/-]{32,}+={0,2}", re.ASCII)
_PUBLIC_LEAD = re.compile(
    r"(?:sha\d*|md5|h1|digest|hash|checksum|integrity|fingerprint|base64|ssh-\w+|nistp\d+|https?)"
    r"\W{1,20}\Z",
    re.IGNORECASE,
)


def random_strings(text: str) -> Iterator[Found]:
    """Keys of no known vendor. Hexadecimal is left alone: it is nearly always a hash."""
    for match in _LONG_STRING.finditer(text):
        lead = text[max(0, match.start() - 32) : match.start()]
        is_public = _PUBLIC_LEAD.search(lead) or re.match(r"sha\d+-", match[0])
        if len(match[0]) <= 200 and not is_public and _looks_random(match[0]):
            yield Found(*match.span(), "secret")


def _looks_random(value: str) -> bool:
    """Names and paths keep to one class of character for a word at a time; keys do not."""
    classes = [c.isupper() + 2 * c.isdigit() for c in value if c.isalnum()]
    changes = sum(a != b for a, b in pairwise(classes))
    in_words = sum(map(len, re.findall(r"[A-Za-z][a-z]{2,}", value)))
    varied = len(set(classes)) == 3 and len(set(value)) > 20
    return varied and changes > 0.4 * len(value) and in_words < 0.7 * len(value)
