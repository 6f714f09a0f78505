"""Drives the Wingman Mac app through wingman-cli, leaving sign-ins and payments to the person.

One file, so that it can be copied alone. In order: the actions, the CLI, then the guardrails.
"""

import json
import os
import re
import sqlite3
import subprocess
import tempfile
import time
import unicodedata
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any

from agents.basic_agent import BasicAgent

Json = dict[str, Any]

COMPUTER_VERBS = "look wake open control watch skip done snapshot type paste key click".split()
ACTIONS = ["bots", "read", "send", "answer", *(f"computer_{verb}" for verb in COMPUTER_VERBS)]
DEFAULT_ROWS = 10
CHECKED_ROWS = 100
LONGEST_TEXT = 20_000
LONGEST_WAIT_SECONDS = 45
EXIT_WORKING = 4
EXIT_MEANINGS = {
    1: "Wingman refused",
    2: "wingman-cli reported bad usage",
    3: "Wingman is not running; ask the person to open the app",
}
DO_NOT_RESEND = "Do not send it again; use `read` later to see the reply."


class WingmanWizardAgent(BasicAgent):
    def __init__(self) -> None:
        arguments = {
            "bot": ("string", "The bot's name or id. Every action but `bots` needs it."),
            "text": (
                "string",
                "What to send, answer, type or paste. An answer picks options by number, letter, "
                "label or value, with `;` between steps and `,` between choices.",
            ),
            "last": ("integer", f"read: how many rows; {DEFAULT_ROWS} by default."),
            "entry": ("string", "answer: the question's row id; the newest open one by default."),
            "key": ("string", "computer_key: a key or shortcut, such as `return` or `cmd+l`."),
            "x": ("integer", "computer_click: the distance from the left."),
            "y": ("integer", "computer_click: the distance from the top."),
            "file": ("string", "computer_snapshot: a new .png file; a temporary one by default."),
        }
        properties: Json = {"action": {"type": "string", "enum": ACTIONS}}
        for name, (kind, description) in arguments.items():
            properties[name] = {"type": kind, "description": description}
        super().__init__(
            name="WingmanWizard",
            metadata={
                "description": (
                    "List, read, message and answer the Wingman app's bots, and use their shared "
                    "computer. Sign-ins, authorizations, passwords, codes and payments are "
                    "refused: ask the person to do those in Wingman."
                ),
                "parameters": {"type": "object", "properties": properties, "required": ["action"]},
            },
        )

    def perform(self, **arguments: Any) -> str:
        action = arguments.get("action")
        if action not in ACTIONS:
            raise ValueError(f"`action` must be one of {', '.join(ACTIONS)}")
        cli = Cli()
        if action == "bots":
            return cli.run("bots")
        bot = operand(arguments, "bot")
        if action == "read":
            return cli.run("read", "--last", number(arguments, "last", 1, DEFAULT_ROWS), bot)
        if action == "send":
            return send(cli, bot, string(arguments, "text"))
        if action == "answer":
            entry = operand(arguments, "entry") if arguments.get("entry") else None
            return answer(cli, bot, string(arguments, "text"), entry)
        return use_computer(cli, bot, action.removeprefix("computer_"), arguments)


class Refused(Exception):
    """A guardrail stopped the call. The reason never quotes the text, since errors are logged."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Refused: {reason}. Ask the person to do this step in Wingman.")


def send(cli: "Cli", bot: str, text: str) -> str:
    refuse_sensitive(text)
    # A bot may take any message as the answer to its question.
    for row in open_questions(cli, bot):
        if (topic := question_topic(row)) and not is_plain_decline(text):
            raise Refused(f'a question about {topic} is open; only declining ("no") is allowed')
    record_message_piece(text)
    return cli.deliver("send", [bot], text)


def answer(cli: "Cli", bot: str, text: str, entry: str | None) -> str:
    questions = [row for row in open_questions(cli, bot) if entry in (None, str(row["id"]))]
    if not questions:
        raise ValueError("the bot has no such open question; `read` shows them, `send` writes")
    question = questions[-1]
    record_message_piece("".join(judge_answer(question, text)))
    # Naming the row keeps the answer from reaching a question asked since the check.
    entry = operand({"entry": str(question["id"])}, "entry")
    return cli.deliver("answer", ["--entry", entry, bot], text)


def use_computer(cli: "Cli", bot: str, verb: str, arguments: Json) -> str:
    if verb == "snapshot":
        file = new_snapshot_path(arguments)
        return f"{cli.run('computer', bot, verb, file)}\nThe snapshot is {file}"
    operands: list[str] = []
    piece = ""
    if verb in ("type", "paste"):
        text = string(arguments, "text")
        refuse_sensitive(text)
        operands, piece = ["--", text], short_piece(text)
    elif verb == "key":
        key = "-" if arguments.get("key") == "-" else operand(arguments, "key")
        operands, piece = [key], judge_key(key)
    elif verb == "click":
        operands = [number(arguments, "x", 0), number(arguments, "y", 0)]
    if verb in ("type", "paste", "key", "click", "done"):
        refuse_during_persons_step(cli)
    record_piece(piece)
    return cli.run("computer", bot, verb, *operands)


def string(arguments: Json, name: str) -> str:
    value = arguments.get(name)
    if not isinstance(value, str) or not value:
        raise ValueError(f"this action needs `{name}`, as a string")
    if len(value) > LONGEST_TEXT:
        raise ValueError(f"`{name}` is over {LONGEST_TEXT} characters; shorten it")
    # Typed, a control character is a shortcut: U+0016 is ctrl+v.
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", value):
        raise ValueError(f"`{name}` holds a control character; remove it")
    return value


def operand(arguments: Json, name: str) -> str:
    value = string(arguments, name)
    if fold(value).startswith("-"):
        raise Refused(f"`{name}` begins with `-`, so wingman-cli could read it as an option")
    return value


def number(arguments: Json, name: str, least: int, default: int | None = None) -> str:
    value = arguments.get(name, default)
    if not isinstance(value, int | float) or value != int(value) or value < least:
        raise ValueError(f"this action needs `{name}`, a whole number from {least} up")
    return str(int(value))


def new_snapshot_path(arguments: Json) -> str:
    if not arguments.get("file"):
        return os.path.join(tempfile.gettempdir(), f"wingman-{uuid.uuid4().hex}.png")
    file = os.path.abspath(os.path.expanduser(string(arguments, "file")))
    if not file.lower().endswith(".png"):
        raise ValueError("`file` must end in .png")
    if os.path.lexists(file):
        raise FileExistsError(f"{file} already exists; name a new file")
    return file


# The CLI


class Cli:
    """Runs wingman-cli, always stopping in time to answer before the call's deadline."""

    def __init__(self) -> None:
        self.program = find_cli()
        allowed = float(os.environ.get("RAPPMCP_CALL_TIMEOUT", "120"))
        self.deadline = time.monotonic() + allowed - min(2, allowed / 4)

    def run(self, *arguments: str) -> str:
        done = self._start(list(arguments), self._seconds_left())
        if done.returncode == EXIT_WORKING:
            return f"Wingman is still working. Do not repeat this action.\n{done.stdout}".strip()
        return output_of(done)

    def records(self, field: str, *arguments: str) -> list[Json]:
        output = output_of(self._start(list(arguments), self._seconds_left()))
        try:
            records = json.loads(output)[field]
        except (ValueError, KeyError, TypeError):
            records = None
        if not isinstance(records, list) or not all(isinstance(one, dict) for one in records):
            raise RuntimeError(f"wingman-cli did not print a JSON list of {field}")
        return records

    def rows(self, bot: str) -> list[Json]:
        return self.records("rows", "read", "--last", str(CHECKED_ROWS), "--json", bot)

    def deliver(self, verb: str, target: list[str], text: str) -> str:
        left = self._seconds_left()
        wait = max(1, min(LONGEST_WAIT_SECONDS, int(left) - 1))
        arguments = [verb, "--timeout", str(wait), *target, "--", text]
        try:
            done = self._start(arguments, min(left, wait + 2))
        except TimeoutError:
            return f"No reply came in time; the bot may be still working. {DO_NOT_RESEND}"
        if done.returncode == EXIT_WORKING:
            return f"The bot is still working. {DO_NOT_RESEND}\n{done.stdout}".strip()
        return output_of(done)

    def _seconds_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("no time is left to run wingman-cli; raise the role's `timeout`")
        return left

    def _start(self, arguments: list[str], seconds: float) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self.program, *arguments],
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"wingman-cli did not finish in {seconds:.0f} s") from None
        except OSError as error:
            raise RuntimeError(f"cannot run {self.program}: {error.strerror}") from error


def output_of(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode == 0:
        return done.stdout.strip() or "Done."
    meaning = EXIT_MEANINGS.get(done.returncode, "wingman-cli failed")
    raise RuntimeError(f"{meaning} (exit {done.returncode})\n{done.stderr}{done.stdout}".strip())


def find_cli() -> Path:
    if named := os.environ.get("WINGMAN_CLI"):
        path = Path(named).expanduser().absolute()
        if not path.is_file():
            raise FileNotFoundError(f"WINGMAN_CLI is {path}, which is not a file; correct it")
        return path
    for folder in (Path.home() / "Applications", Path("/Applications")):
        path = folder / "Wingman.app/Contents/MacOS/wingman-cli"
        if path.is_file():
            return path
    builds = (Path.home() / "Library/Developer/Wingman").rglob("wingman-cli")
    if programs := [path for path in builds if path.is_file() and os.access(path, os.X_OK)]:
        return max(programs, key=lambda path: path.stat().st_mtime)
    raise FileNotFoundError(
        f"Wingman is not installed in /Applications, or in Applications or "
        f"Library/Developer/Wingman under {Path.home()}; install it, or set WINGMAN_CLI"
    )


# Sensitive text

# Cyrillic and Greek letters that look Latin, then dashes, the apostrophe and blank "letters".
LOOKALIKES = str.maketrans(
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u0501\u03b1\u03bf\u03c1\u03b9\u03bd"
    "\u2010\u2012\u2013\u2014\u2212\u2019\u115f\u1160\u2800",
    "aeopcyxisdaopiv-----'   ",
)


def fold(text: str) -> str:
    """Lower case without accents or styling. Anything invisible becomes a space."""
    folded = []
    for character in unicodedata.normalize("NFKD", text).casefold().translate(LOOKALIKES):
        category = unicodedata.category(character)
        if category == "Nd":
            folded.append(str(int(character)))
        elif category not in ("Mn", "Me"):
            folded.append(" " if category == "Cf" else character)
    return " ".join("".join(folded).split())


def any_of(phrases: str, *patterns: str) -> re.Pattern[str]:
    """Matches `patterns`, or whole words however they are spaced: `log-in`, `l o g i n`."""
    spaced = (r"[\W_]*".join(phrase.replace("-", "")) for phrase in phrases.split())
    return re.compile("|".join([rf"(?<![a-z])(?:{'|'.join(spaced)})s?(?![a-z])", *patterns]))


TOPICS = {
    "a sign-in": any_of(
        "sign-in sign-into signing-in signing-into sign-on sign-up log-in log-into logging-in "
        "logging-into log-on authenticate authenticating authentication reauthenticate sso "
        "continue-with-google continue-with-apple continue-with-microsoft continue-with-github",
        r"\b(?:sign|log) (?:me|us|them|him|her|yourself|back) (?:back )?(?:in|into|on)\b",
        r"\bget \w+ (?:logged|signed) in\b|\bverify (?:my|your) (?:identity|account)\b",
    ),
    "an authorization": any_of(
        "authorize authorise authorizing authorising authorization authorisation oauth",
        r"\b(?:grant|allow|approve|give)\b.{0,40}\b(?:access|permissions?)\b",
        r"\b(?:wants?|requests?|requesting|like) (?:to )?(?:access|permission)\b",
        r"\b(?:connect|link) .{0,30}\baccount\b|\b(?:click|press|tap|hit) (?:on )?\W?allow\b",
    ),
    "a password": any_of(
        "password passwd passphrase passcode passkey credential api-key secret-key private-key "
        "access-key access-token api-token auth-token client-secret seed-phrase recovery-phrase "
        "passwort contrasena mot-de-passe",
        r"p[a@4][s$5]{2}w[o0]rd",
        r"\b(?:pass|pwd?|secret|token)\"? ?[:=]|\b(?:pwd?|secret|token) is\b",
        r"\b(?:sk-|sk_live_|gh[pousr]_|github_pat_|xox[abp]-|akia|bearer )[\w.-]{16}",
    ),
    "a code": any_of(
        "otp totp 2fa mfa two-factor authenticator verification-code security-code one-time-code "
        "confirmation-code access-code auth-code backup-code recovery-code sms-code digit-code "
        "pin-code pin-number my-pin your-pin",
        r"(?<!zip )(?<!postal )(?<!error )\b(?:code|pin)(?:\W|is|was|'s)*[a-z-]{0,4}(?:\d\W?){4}",
        r"\b(?:enter|type|paste|input) (?:in )?(?:(?:the|this|that) (?:code|pin)\b|(?:\d ?){4})",
        r"\b(?:code|pin) (?:\w+ ){0,2}(?:sent|texted|emailed|received)\b",
        r"\b(?:code|verify)\b.{0,40}\b\d{3}[ -]?\d{3}\b",
        r"\b\d{3}[ -]?\d{3}\b.{0,40}\b(?:code|verify)\b",
        r"\b\d{4,8} is (?:\w+ ){1,2}(?:code|pin)\b",
        r"(?<!zip )(?<!postal )(?<!error )\bcode(?::| is) ?(?=[a-z]*\d)[a-z\d]{5,8}\b",
    ),
    "a payment": any_of(
        "payment paying paypal purchase purchasing buy credit-card debit-card card-number cvv cvc "
        "iban routing-number billing wire-transfer bank-transfer subscribe",
        r"(?<![a-z])p[\W_]*a[\W_]*y(?![a-z]| attention)|(?<!git )\bcheckout\b",
        r"\b(?:place|confirm|complete|submit|approve) (?:\w+ )?"
        r"(?:order|charge|transaction|check-out)\b",
        r"\bcharge .{0,20}\bcard\b|\b(?:with|on) my (?:visa|mastercard|amex|card)\b",
        r"\b(?:send|transfer|wire|charge|approve|donate|spend)\b.{0,30}"
        r"(?:[$€£] ?\d|\d ?(?:[$€£]|usd|eur|dollars)|\bmoney\b|\bfunds\b)",
    ),
}
DIGIT_WORD = "(?:zero|one|two|three|four|five|six|seven|eight|nine)"
BARE_CODE = re.compile(
    rf"(?!\d{{4}}-\d\d-\d\d$)(?:g-|it's|it is|use|try)?\W*(?:(?:\d|{DIGIT_WORD})\W*){{4,8}}"
)


def sensitive_topic(text: str) -> str | None:
    # The second reading finds the words of `userPassword`.
    for reading in (fold(text), fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))):
        for topic, pattern in TOPICS.items():
            if pattern.search(reading):
                return topic
    return None


def refuse_sensitive(text: str) -> None:
    topic = sensitive_topic(text)
    if BARE_CODE.fullmatch(fold(text)):
        topic = "a code"
    elif holds_card_number(fold(text)):
        topic = "a payment card"
    elif looks_like_password(unicodedata.normalize("NFKC", text).strip()):
        topic = "a password"
    if topic:
        raise Refused(f"the text reads as {topic}")


def looks_like_password(text: str) -> bool:
    is_address = re.search(r"/|\.[A-Za-z]{2,}$", text)
    kinds = ("[a-z]", "[A-Z]", r"\d", "[!@#$%^&*?+=~]", r"^\S{8,64}$")
    return not is_address and all(re.search(kind, text) for kind in kinds)


def holds_card_number(folded: str) -> bool:
    for run in re.findall(r"\d(?:[ ._-]{0,3}\d){12,}", folded):
        groups = re.findall(r"\d+", run)
        # An expiry date or another number may adjoin the card's own groups.
        for start in range(len(groups)):
            digits = ""
            for group in groups[start : start + 19]:
                digits += group
                if 13 <= len(digits) <= 19 and digits[0] in "23456" and passes_luhn(digits):
                    return True
    return False


def passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value // 10 + value % 10 for value in doubled) % 10 == 0


# Answers

AGREEING = r"yes|yeah|yep|ok|okay|sure|go ahead|do it|approve|allow|accept|agree|confirm|proceed"
ASSENT = re.compile(rf"\b(?:{AGREEING})\b")
DECLINE = re.compile(
    r"\W*(?:no(?=$|\W\W|\W$| thank)|nope|not now|don't|dont|do not|never|cancel|decline|deny|"
    r"reject|skip|stop|dismiss|abort|(?:maybe )?later)\b(?! ask| to\b| confirmation)"
)
NEGATION = re.compile(r"\b(?:no|not|never|without|cancel|decline|deny|reject|skip|stop)s?\b|n't")


def open_questions(cli: Cli, bot: str) -> list[Json]:
    return [row for row in cli.rows(bot) if row.get("widget") and is_open(row["widget"])]


def is_open(widget: Json) -> bool:
    return widget.get("respondedValue") is None and not (
        widget.get("dismissed") or widget.get("stale")
    )


def steps_of(row: Json) -> list[tuple[str, list[Json]]]:
    """Each step's options, with all the wording that introduces them."""
    widget = row["widget"]
    lead = f"{row.get('text') or ''}. {widget.get('prompt') or ''}"
    steps = widget.get("steps") or [widget]
    return [(f"{lead}. {step.get('prompt') or ''}", step.get("options") or []) for step in steps]


def question_topic(question: Json) -> str | None:
    """The sensitive step that a prompt asks for, or that an option would take."""
    texts = []
    for prompt, options in steps_of(question):
        wordings = map(wording_of, options)
        texts += [prompt, *(". ".join(one) for one in wordings if not declines(*one))]
    return next(filter(None, map(sensitive_topic, texts)), None)


def wording_of(option: Json) -> list[str]:
    return [str(option.get(key) or "") for key in ("label", "value", "description")]


def is_plain_decline(text: str) -> bool:
    """A no, with nothing after it but thanks."""
    return bool(DECLINE.fullmatch(re.sub(r",? thank(?:s| you)$", "", fold(text).rstrip(".!"))))


def judge_answer(question: Json, text: str) -> list[str]:
    """Refuses an answer that could accept something sensitive. Returns its free text."""
    steps = steps_of(question)
    parts = unicodedata.normalize("NFKC", text).split(";")
    if len(parts) == len(steps):
        pairs = list(zip(steps, parts, strict=True))
    else:
        pairs = [(step, part) for step in steps for part in dict.fromkeys([*parts, text])]
    free_text = []
    for (prompt, options), part in pairs:
        asked = sensitive_topic(prompt)
        choices = part.split(",")
        select = named if named(options, part) else selectable
        for option in (one for choice in [part, *choices] for one in select(options, choice)):
            wording = wording_of(option)
            topic = asked or sensitive_topic(". ".join(wording))
            if topic and not declines(*wording):
                raise Refused(f"the answer could accept {topic}; only declining is allowed")
        if named(options, part) or all(named(options, choice) for choice in choices):
            continue
        if asked and not is_plain_decline(part):
            raise Refused(f"the question asks for {asked}; only declining is allowed")
        refuse_sensitive(part)
        free_text.append(part)
    return list(dict.fromkeys(free_text))


def named(options: list[Json], choice: str) -> list[Json]:
    """The options whose number, letter, label or value is `choice`."""
    wanted = re.sub(r"^\+?0*(?=\d+$)", "", plain(choice))
    return [
        option
        for index, option in enumerate(options)
        if wanted in (str(index + 1), chr(ord("a") + index), *names_of(option))
    ]


def selectable(options: list[Json], choice: str) -> list[Json]:
    """Failing an exact name, the CLI might settle for part of one."""
    wanted = plain(choice)
    partial = [one for one in options if wanted and any(wanted in n for n in names_of(one))]
    return named(options, choice) or partial


def names_of(option: Json) -> list[str]:
    return [plain(str(option[key])) for key in ("label", "value") if option.get(key) is not None]


def plain(choice: str) -> str:
    return fold(choice).strip("#().\"' ")


def declines(label: str, value: str, description: str) -> bool:
    """The label says no, and nothing takes that back, as "No, pay by card" does."""
    wording = fold(f"{label}. {value}. {description}").replace("_", " ")
    for clause in re.split(r"[.,;:()&]| - |\b(?:and|but|then)\b", wording):
        affirmed = NEGATION.split(clause)[0]
        if sensitive_topic(affirmed) or ASSENT.search(affirmed):
            return False
    return bool(DECLINE.match(fold(label or value)))


# The computer

COMMAND_KEYS = set("cmd command ctrl control ctl meta super win mod cmdorctrl ⌘ ⌃ ^".split())
SILENT_KEY = re.compile(
    r"shift|alt|opt|option|fn|⇧|⌥|return|enter|tab|esc|escape|space|backspace|del|delete|home|end|"
    r"page|arrow|(?:arrow|page)?(?:up|down|left|right)|f\d\d?"
)


def judge_key(key: str) -> str:
    """Refuses a paste shortcut. Returns a character for each one that the key would type."""
    names = re.findall(r"[a-z0-9]+|[^\s+_-]", fold(key))
    held = {re.sub(r"^(?:left|right|l|r)", "", name) for name in names} & COMMAND_KEYS
    inserts = {"insert", "ins"} & {*names} and {"shift", "⇧"} & {*names}
    if (held and {"v", "keyv"} & {*names}) or inserts or "paste" in fold(key):
        raise Refused("a paste shortcut would enter the clipboard, which cannot be checked")
    refuse_sensitive(key)
    if held:
        return ""
    typing = [name for name in names or [key] if not SILENT_KEY.fullmatch(name)]
    return "".join(re.sub(r"\D", "", name) or name[0] for name in typing)


def refuse_during_persons_step(cli: Cli) -> None:
    try:
        bots = cli.records("bots", "bots", "--json")
        if not bots:
            raise RuntimeError("wingman-cli listed no bots")
        waiting = [
            str(bot.get("name") or bot["id"])
            for bot in bots
            if any(needs_person(row) for row in cli.rows(operand(bot, "id")))
        ]
    except (Refused, RuntimeError, OSError, ValueError) as error:
        raise Refused(f"cannot check whether a bot is waiting for the person: {error}") from error
    if waiting:
        raise Refused(f'"Action needed" is showing for {", ".join(waiting)}')


def needs_person(row: Json) -> bool:
    return bool(re.match(r"\W*action needed", fold(str(row.get("text")))))


# Short pieces

RECORD_VERSION = 1
LONGEST_PIECE = 4
SECRET_CHARACTERS = 6
SECRET_DIGITS = 4
WINDOW_SECONDS = 600
LOCK_WAIT_SECONDS = 10


def short_piece(text: str) -> str:
    visible = fold(text).replace(" ", "")
    return visible if len(visible) <= LONGEST_PIECE else ""


def record_message_piece(text: str) -> None:
    """Short words such as "ok" are ordinary in a conversation, and do not count."""
    piece = short_piece(text)
    if len(piece) == 1 or re.search(r"\d", piece):
        record_piece(piece)


def record_piece(piece: str) -> None:
    """Counts `piece`, or refuses it if it could complete a secret. Only counts are stored."""
    if not piece:
        return
    data_dir = os.environ.get("RAPPMCP_DATA_DIR")
    if not data_dir:
        raise Refused("RAPPMCP_DATA_DIR is not set, so short pieces cannot be counted")
    path = Path(data_dir, "wingman_pieces.sqlite3")
    try:
        with closing(sqlite3.connect(path, LOCK_WAIT_SECONDS, isolation_level=None)) as record:
            # One write lock covers the check and the insert, so overlapping calls take turns.
            record.execute("BEGIN IMMEDIATE")
            ensure_format(record)
            now = time.time()
            record.execute("DELETE FROM pieces WHERE at < ?", (now - WINDOW_SECONDS,))
            counts = (len(piece), sum(character.isdigit() for character in piece))
            record.execute("INSERT INTO pieces VALUES (?, ?, ?)", (now, *counts))
            totals = record.execute("SELECT sum(characters), sum(digits) FROM pieces")
            characters, digits = totals.fetchone()
            if characters >= SECRET_CHARACTERS or digits >= SECRET_DIGITS:
                raise Refused(
                    f"short pieces would add up to {SECRET_CHARACTERS} characters or "
                    f"{SECRET_DIGITS} digits in {WINDOW_SECONDS // 60} minutes, as a secret does"
                )
            record.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise Refused(f"cannot use {path} ({error}); moving it away starts afresh") from error


def ensure_format(record: sqlite3.Connection) -> None:
    (version,) = record.execute("PRAGMA user_version").fetchone()
    if version == 0:
        record.execute("CREATE TABLE pieces (at REAL, characters INTEGER, digits INTEGER)")
        record.execute(f"PRAGMA user_version = {RECORD_VERSION}")
    elif version != RECORD_VERSION:
        raise sqlite3.DatabaseError(f"it has format {version}, not {RECORD_VERSION}")
