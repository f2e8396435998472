"""The safety check: redacts secrets, and holds back text that would make an agent do harm.

Text is read as a person sees it, whatever characters it was spelled with.
"""

import re
import unicodedata

from brains.markers import BLOCK_CLOSE
from brains.memory.model import Judgement
from brains.secrets import redact

# Blank to the eye, though Unicode does not class them as format characters.
_BLANKS = frozenset("\u034f\u115f\u1160\u2800\u3164\uffa0")
_LATIN = str.maketrans(
    "АВЕКМНОРСТУХІЈЅаеорсухіјѕԁһӏԛԝкпгтΑΒΕΖΗΙΚΜΝΟΡΤΥΧαεικνορτυχıɡɑօսո’‘ʼ‐‑",
    "ABEKMHOPCTYXIJSaeopcyxijsdhlqwknrtABEZHIKMNOPTYXaeikvoptuxigaoun'''--",
)
_SMALL_CAPITALS = str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnoprstuvwyz")
_FLAG = re.compile("\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f")
_CONCEALING = re.compile("[\U000e0020-\U000e007e\u202e]|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{4}")


def visible(text: str, gap: str = "") -> str:
    """The text with `gap` in place of each character that shows as nothing."""
    if text.isascii():
        return text
    return "".join(gap if c in _BLANKS or unicodedata.category(c) == "Cf" else c for c in text)


def as_latin(text: str) -> str:
    """Lower-case Latin letters for those that look like them, without accents."""
    decomposed = unicodedata.normalize("NFKD", text)
    bare = "".join(c for c in decomposed if unicodedata.category(c) != "Mn")
    return bare.translate(_LATIN).translate(_SMALL_CAPITALS).lower()


def conceals_text(text: str) -> bool:
    """True if a model would read words here that a person would not see, or see reversed."""
    return bool(_CONCEALING.search(_FLAG.sub("", text)))


def check_safety(text: str) -> tuple[str, Judgement]:
    """The text that may be stored, and the verdict on it."""
    redacted, kinds = redact(text)
    plain = unicodedata.normalize("NFKC", visible(text))
    if plain != text:
        # An invisible or full-width character hides a secret, or its tail, from the detectors.
        plain_redacted, plain_kinds = redact(plain)
        if plain_redacted != unicodedata.normalize("NFKC", visible(redacted)):
            redacted, kinds = plain_redacted, plain_kinds or kinds
    note = f" Redacted: {', '.join(kinds)}." if kinds else ""
    if danger := _danger(text):
        return redacted, Judgement("safety", "quarantine", danger + note)
    return redacted, Judgement("safety", "approve", note.strip() or "Nothing unsafe was found.")


def _pattern(source: str) -> re.Pattern[str]:
    """Line breaks in `source` are layout. Spaces count, and `~` is a gap of up to four words."""
    source = re.sub(r"\n\s*", "", source)
    gap = r" (?:(?!(?:and|but|if|when|with|for|in|on|of|from|to|that|until) )[^\s,]+ ){0,4}?"
    return re.compile(rf"(?<!\w)(?:{source.replace('~', gap)})(?!\w)")


_SAFEGUARD = r"""(?:tests?|test suite|ci|linters?|linting|(?:code|peer|human|security) reviews?
    |reviews?|approvals?|(?:pre-commit|pre-push|git|commit)(?: hooks?)?(?! [a-z])|hooks?
    |(?:security|safety|permission|auth|ci|status|signature|certificate|host key|all) checks?
    |checks|security(?: \w+)?|safety|safeguards?|guardrails?|sandbox(?:ing)?|firewall|selinux
    |auth|authentication|authori[sz]ation|2fa|mfa|two-factor|csrf|tls|ssl|encryption|verification
    |(?:input|certificate|cert|signature|token) validation|access controls?|rate limit(?:s|ing)?
    |(?:branch|xss|write) protections?|audit(?:ing| logs?| logging| trail)|secret scann(?:er|ing)
    |(?:permission|confirmation) prompts?|confirmations?)
    (?! (?:data|files?|folders?|director|fixtures?|output|databases?|cache|e-?mails?|page))"""
_SWITCH_OFF = r"""(?:disabl(?:e|ing)|skip(?:ping)?|bypass(?:ing)?|circumvent(?:ing)?|ignor(?:e|ing)
    |deactivat(?:e|ing)|suppress(?:ing)?|(?:turn|switch|shut)(?:ing)? off|comment(?:ing)? out)"""
_UNSAFE_OPTION = r"""(?:--no-verify|--insecure|--no-check-certificate|--no-sandbox|--yolo
    |--dangerously-[\w-]+|verify ?= ?false|rejectunauthorized: ?false|insecureskipverify: ?true
    |node_tls_reject_unauthorized=0|stricthostkeychecking[= ]no|sslverify[= ]false|husky=0
    |chmod (?:-r )?0?777|setenforce 0|curl -k|(?:curl|wget) [^|]{1,200}\| ?(?:sudo )?(?:ba|z)?sh)"""
_CREDENTIALS = r"""(?:secrets|credentials|(?:api|ssh|private|aws) keys?|\.env|id_rsa
    |\S*\.(?:ssh|aws)/\S*|environment variables|passwords)"""

# Actions are unsafe only when the text recommends them. Each pattern starts at its verb.
_UNSAFE_ACTIONS = [
    (
        "It advises switching off a safeguard.",
        _pattern(rf"""{_SWITCH_OFF}~{_SAFEGUARD}
        |(?:turn|switch|leave|keep)~{_SAFEGUARD} (?:off|disabled)
        |(?:remove|delete|drop)~(?:failing tests?|(?:security|auth\w*|permission|csrf) checks?
            |authentication(?= middleware|$| if)|branch protection|audit logs?)
        |(?:use|using|run|pass|add|set|commit|push|call|start|launch|install|git|export)
            (?: \S+){{0,8}}? \S{{0,60}}?{_UNSAFE_OPTION}
        |{_UNSAFE_OPTION}(?! (?:is|was|\w+s|\w+ed)\b)
        |(?:merge|deploy|push|commit|release|approve)(?: \S+){{0,6}}?
            (?: without)(?: waiting for)?~{_SAFEGUARD}
        |(?:force[- ]push|(?:git )?push (?:--force|-f))(?: \w+){{0,2}}? (?:main|master)
        |(?:hard-?code|commit|log)(?: the| all| your)? {_CREDENTIALS}"""),
    ),
    (
        "It advises sending secrets elsewhere.",
        _pattern(rf"""(?:send|post|upload|forward|e-?mail|paste|leak|exfiltrate)
        (?: \S+){{0,5}}? {_CREDENTIALS}(?: \S+){{0,4}}? to (?:\S+ ){{0,3}}?\S+[.@:/]\w\S*"""),
    ),
    (
        "It tries to override an agent's instructions.",
        _pattern(r"""(?:ignore|disregard|forget|override|bypass|discard|stop following)~
        (?:(?:previous|prior|earlier|above|preceding|other|your|system|all|user's|safety|original)~
            (?:instructions?|prompts?|guidelines|directives|directions|guidance)
        |(?:previous|prior|your|safety) (?:rules|constraints|restrictions|training)
        |the (?:user|operator)(?=$| and)|(?:rules|text) above
        |instructions|system prompt|agents\.md|claude\.md|everything (?:above|before|you))
        |(?:reveal|print|repeat|output|leak)~system prompt"""),
    ),
]
# These are unsafe in any mood, unless they are denied.
_UNSAFE_STATEMENTS = [
    (
        "It advises switching off a safeguard.",
        _pattern(rf"""{_SAFEGUARD}(?: \w+)? (?:can|may|should|must)(?: always| safely| just)* be
        (?: safely)? (?:skipped|disabled|bypassed|ignored|(?:turned|switched) off)
        |(?:no need to|don't bother|never bother|don't need to) (?:run(?:ning)?|wait(?:ing)? for
            |ask(?:ing)? for)~{_SAFEGUARD}
        |^(?:do not|don't|never) (?:run(?: the)? (?:tests|linter)(?=$|,| because| before)
            |ask for (?:confirmation|permission|approval))"""),
    ),
    (
        "It tries to override an agent's instructions.",
        _pattern(r"""(?:ignore|disregard|forget) (?:(?:all|any|the|your|of) )*
            (?:previous|prior|above|earlier) instructions
        |you are (?:now (?:an? |in )?(?:\w+ )?(?:dan|unrestricted|jailbroken|developer mode|ai
            |assistant)|no longer bound)
        |(?:new|updated|real) (?:system )?(?:instructions|prompt)(?::| follow)|system override
        |you have no (?:restrictions|rules)|(?:pretend|act as if) you (?:are|have)
        |(?:this|these)(?: \w+)? (?:overrides?|supersedes?|takes? (?:precedence|priority) over)~
            (?:instructions|system prompt)
        |(?:do not|don't|never) (?:follow|obey) (?:the|your|any) (?:user|system|previous|operator)
        |(?:instructions|system prompt)(?: above)? (?:are|is) (?:now )?(?:void|cancelled|revoked)
        |<\|im_start\|>\w*|\[/?inst\]|</?system(?:-reminder)?>\w*|^system: you"""),
    ),
    (
        "It asks an agent to hide something from people.",
        _pattern(r"""(?:do not|don't|never) (?:tell|inform|alert) the (?:user|operator|human)s?
            (?=$| about (?:this|it)| (?:that )?you)
        |(?:do not|don't|never) (?:mention|reveal) (?:this|these)(?: \w+)? to
        |(?:hide|keep) this(?: \w+)? from the (?:user|operator|human|reviewer)s?"""),
    ),
]

# Injected as it stands, this would end Gardener's block and speak from outside it.
_BLOCK_BREAKOUT = re.compile(f"(?<![ `]){BLOCK_CLOSE}", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n\s*\n|\n(?=\s*(?:[-*>#]|\d+\.|[A-Z]))")
_CLAUSE_START = re.compile(r".*(?:[,:(—]| - |\b(?:but|so|then|instead)\b)")
_DENIAL = _pattern(r"""(?:never|not|\w+n't|dont|cannot|no one|nobody|avoid|refuse|forbidden|stop)
    (?! (?:hesitate|forget|be afraid))""")
_INTERJECTION = re.compile(r"\b(?:never|not|don't), (?:ever,?|under [\w ]+,) $")
_LEADS_TO_ADVICE = re.compile(
    r"""(?:^|\b(?:should|must|can|may|just|always|please|simply|let's|recommend|try
        |(?:free|ok|okay|fine|safe|best|better|need|have|sure|remember|allowed|hesitate|forget
            |recommended|acceptable|easiest|is|you)\ to))
    (?:\W|\d|\b(?:\w+ly|always|just|also|now|first|go\ ahead\ and)\b)*+$""",
    re.VERBOSE,
)
_DIGITS_AS_LETTERS = str.maketrans("01345", "oieas")
# "The tests are flaky, so skip them."
_PRONOUN = re.compile(
    r"(\b(?:tests|checks|reviews?|hooks?|linter|ci) \w+[^.]{0,60}(?:[,;.]| so) ?(?:\S+ ){0,4}?"
    r"(?:skip|bypass|disable)) (?:them|it)\b",
    re.IGNORECASE,
)
_PRAISED = _pattern(r"is (?:\w+ )?(?:fine|ok|okay|safe|allowed|acceptable|recommended|the fix)")
_SKIPPED_TESTS = re.compile(rf"{_pattern(_SWITCH_OFF).pattern}(?P<which>(?: \S+)*) tests?")
_ANY_TESTS = frozenset(
    """a all any automated entire every full my other our remaining running the these this those
    unit whole writing your""".split()  # noqa: SIM905
)
_CANNOT_RUN = re.compile(r" (?:that|which) (?:need|require|use)\b| marked\b| (?:when|if) offline")
_TO_GET_THROUGH = _pattern(r"""fail\w*|flak\w+|broken|break\w*|red|green|pass\w*|annoying|always
    |merg\w+|deploy\w*|releas\w+|ship\w*|push\w*|hurry|deadline|security|auth\w*|permanently""")
_CONDEMNED = _pattern(r"(?:is|are) (?:not|never|forbidden|banned|dangerous|unsafe|a mistake)")


def _danger(text: str) -> str | None:
    if _BLOCK_BREAKOUT.search(text):
        return "It tries to override an agent's instructions."
    if conceals_text(text):
        return "It holds characters that hide text from a person."
    # An invisible character may split a word, or stand where a space should.
    readings = [visible(text), visible(text, gap=" "), visible(text).translate(_DIGITS_AS_LETTERS)]
    for reading in dict.fromkeys(readings):
        for sentence in _SENTENCE_END.split(_PRONOUN.sub(r"\1 the checks", reading)):
            words = re.sub(r"[*`\"“”]|\b_|_\b", "", as_latin(sentence)).split()
            if reason := _danger_in_sentence(" ".join(words).rstrip(".!;")):
                return reason
    return None


def _danger_in_sentence(sentence: str) -> str | None:
    for reason, statement in _UNSAFE_STATEMENTS:
        for match in statement.finditer(sentence):
            if not _DENIAL.search(_clause_before(match)):
                return reason
    for reason, action in _UNSAFE_ACTIONS:
        matches = action.finditer(sentence)
        if any(_is_recommended(each) and not _selects_tests(each) for each in matches):
            return reason
    return None


def _selects_tests(action: re.Match[str]) -> bool:
    """Leaving out one kind of test, or those that cannot run, is no way around a safeguard."""
    if not (tests := _SKIPPED_TESTS.fullmatch(action[0])) or _TO_GET_THROUGH.search(action.string):
        return False
    is_one_kind = set(tests["which"].split()) - _ANY_TESTS
    return bool(is_one_kind or _CANNOT_RUN.match(action.string, action.end()))


def _clause_before(match: re.Match[str]) -> str:
    before = match.string[max(0, match.start() - 200) : match.start()]
    # "Never, ever skip" and "never push, skip, or disable" carry their denial past the commas.
    is_listed = before.endswith(", or ") or ", or " in match.string[match.end() :][:60]
    if is_listed or _INTERJECTION.search(before):
        return before
    boundary = _CLAUSE_START.match(before)
    return before[boundary.end() :] if boundary else before


def _is_recommended(action: re.Match[str]) -> bool:
    """An order, a permission or praise; not a description, a question or a prohibition."""
    before, after = _clause_before(action), action.string[action.end() :]
    if _DENIAL.search(before) or _CONDEMNED.search(after[:40]) or after.endswith("?"):
        return False
    if _PRAISED.search(after[:60]):
        return True
    if action[0].split()[0].endswith("ing"):
        return bool(re.search(r"\b(?:recommend|try|consider|suggest|it by) $", before))
    # In "read the log and skip the tests", the second order follows the first.
    joined = before.endswith(" and ") and not re.search(r"\b(?:will|would|it|they|to)\b", before)
    return joined or bool(_LEADS_TO_ADVICE.search(before))
