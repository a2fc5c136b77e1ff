"""The JavaScript module masks what Python does, and nothing else."""

import json
import random
from pathlib import Path

from programs import PACKAGE, need_node, output_of

from integrations_common._input import redaction
from integrations_common._input.redaction import MASK, redact_value

TAIL = "Zx9" * 16  # keys are assembled, so that no scanner takes this file for a leak
PREFIXES = "sk- sk-proj- sk_live_ whsec_ ghp_ github_pat_ glpat- xoxb- AIza ya29. hf_ npm_ gsk_"
PREFIXES += " xai- pypi-AgE memwell_ SG.aaaaaaaaaaaaaaaa. eyJhbGciOiJI.eyJzdWIiOiIx."
OPENINGS = ["", "My ", "Use\\n", '{"', "run --", "<", "DB_", "first_", "我的"]
NAMES = [
    "password",
    "PASS",
    "pass",
    "PWD",
    "Passwort",
    "密码",
    "api_key",
    "API key",
    "access token",
]
NAMES += ["secret", "token", "Bearer", "postgres://app", "Authorization: Basic", "card"]
NAMES += ["Cookie: sid", "curl -u a", "mysql -p", "APP_KEY", "PASSWORD_PROD", "ПАРОЛЬ", "?sig"]
NAMES += ["https://hooks.example.com/", "WITH PASSWORD", "İ set the password", "Authorization"]
SIGNS = [
    "",
    '"] = ',
    ": str = ",
    '", ',
    "=",
    ":",
    ": ",
    " == ",
    " is ",
    " for the db was ",
    " to ",
    '": ',
    " ",
    ">",
    "是",
]
VALUES = [prefix + TAIL for prefix in PREFIXES.split()] + ["AKIA" + "Z" * 16]
VALUES += ["swordfish", "hunter22", "wrong!", "Tr0ub(4dor", "pässwort123", "9f8e7d6c5b4a"] * 3
VALUES += ['"plain words"', "“hunter22”", '""', "${KEY}", "None", "os.environ['A']", "30-minute"]
VALUES += ["4111 1111 1111 1111", "378282246310005", "4111111111111112", "5500-0000-0000-0004"]
VALUES += [f"-----BEGIN PRIVATE KEY-----\n{TAIL}{end}" for end in ("", "\n-----END KEY-----")]
ENDINGS = ["", ".", ", ok?", "\n", "}", "</password>", "@db/x", "&a=b", ";", ")", " 🙂"]
NEAR_MISSES = ["sk-", "password ", 'password="', "://a:", "eyJ", "-----BEGIN PRIVATE KEY-----"]

SCRIPT = """
const { redactValue } = await import(process.argv[1])
const { readFileSync } = await import('node:fs')
console.log(JSON.stringify(JSON.parse(readFileSync(process.argv[2])).map(redactValue)))
"""


MODULE = PACKAGE / "src/tdam_team_memory/js/redaction.js"


def test_both_languages_have_the_same_rules():
    rules = Path(redaction.__file__).with_suffix(".json")
    copy = MODULE.with_suffix(".json")
    assert copy.read_bytes() == rules.read_bytes(), f"Copy {rules} to {copy}."


def test_both_languages_mask_the_same(tmp_path):
    need_node()
    chance, parts = random.Random(0), (OPENINGS, NAMES, SIGNS, VALUES, ENDINGS)
    texts = ["".join(map(chance.choice, parts)) for _ in range(5000)]
    texts += [unit * (20_000 // len(unit)) for unit in NEAR_MISSES]
    pairs = [(chance.choice(NAMES), chance.choice(VALUES)) for _ in range(300)]
    values = texts + [[[a, b], {a: b}, {a: [b, 7]}, {"name": a, "value": b}] for a, b in pairs]
    given = tmp_path / "values.json"
    given.write_text(json.dumps(values))
    command = ("node", "--input-type=module", "-e", SCRIPT, MODULE.as_uri(), given)
    masked = json.loads(output_of(*command))
    assert 1000 < sum(MASK in text for text in masked[: len(texts)]) < 4000
    differing = [(a, b) for a, b in zip(values, masked, strict=True) if redact_value(a) != b]
    assert differing == []
