import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from integrations_common._input.redaction import MASK, redact, redact_value

TAIL = "Zx9" * 12  # keys are assembled, so that no scanner takes this file for a leak


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("Deploy with {}, please.", "sk-" + TAIL),
        ("use {} today", "sk-proj-" + TAIL + "_a-b"),
        ("use {} today", "sk-ant-api03-" + TAIL),
        ("use {} today", "sk-" + "ab12" * 8),
        ("我的密钥{}不要泄露", "sk-" + TAIL),
        ("({})", "AKIA" + "Z" * 16),
        ("git clone with {}", "ghp_" + TAIL),
        ("{}", "xoxb-" + "1234567890-abc"),
        ("jwt {} end", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0abc.c2ln"),
        ("postgres://app:{}@db.internal/x", "s3cr@t"),
        ("Authorization: Bearer {}", "abc123def456ghi"),
        ("DB_PASSWORD={}", "swordfish"),
        ("password: {}", "swordfish"),
        ('{{"api_key": "{}", "region": "eu"}}', "plain words"),
        (r"{{\"password\": \"{}\"}}", "swordfish"),
        ("My password is {}.", "hunter22"),
        ("the password for the staging db is {}, ok?", "Tr0ub4dor&3"),
        ("Mein Passwort ist {}", "geheim123"),
        ("我的密码是{}，谢谢", "abc12345"),
        (r'{{"out": "keys:\n{}"}}', "ghp_" + TAIL),
        ('{{"secret":{{"password":"{}"}}}}', "hunter22"),
        ('{{"api_key":"","password":"{}"}}', "<k9!fQz2"),
        ("password={}", "Tr0ub(4dor"),
        ("password: {} ok", "Blue.Sky"),
        ("my password is {}", "Summer[2024]"),
        ("my password is “{}”", "hunter22"),
        ("my password is {}", "pässwort123"),
        ("DB_PASS={}", "swordfish"),
        ("run --password {} -v", "hunter22"),
        ("<password>{}</password>", "swordfish"),
        ("I changed my password to {}", "hunter22"),
        ("card {}", "4111\xa01111\xa01111\xa01111"),
        ("token = {}", "9f8e7d6c5b4a"),
        ("card {} exp 12/29", "4111 1111 1111 1111"),
        ("card {}.", "5500-0000-0000-0004"),
        ("amex {}", "378282246310005"),
        ("a\n{}\nb", "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----"),
        ("{} and it was cut", "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkq" * 3),
    ],
)
def test_the_secret_goes_and_the_rest_stays(template, secret):
    assert redact(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "My password is too short.",
        "Forgot password: click the link",
        "The secret is patience! My password is wrong! The API key is missing!",
        "The secret is 30-minute naps. The secret is McDonald's sauce.",
        "The private key is 4096 bits. The access token is OAuth2 based.",
        "PWD=/home/alice/project api_key=OPENAI_API_KEY",
        "Use the password to log in.",
        "My secret: I love karaoke.",
        "max_tokens=4096, token: 5",
        "password = os.environ['DB_PASSWORD']",
        "api_key=${OPENAI_API_KEY}",
        "def login(password: str) -> None:",
        "if password == other: pass",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "id 123e4567-e89b-12d3-a456-426614174000",
        "order 4111111111111112 and ISBN 9780306406157",
        "sk-learn-is-a-popular-machine-learning-library",
        "the bearer of-bad-news-again",
        "https://example.com:8443/a@b",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@settings(derandomize=True)
@given(st.integers(10**12, 2 * 10**12), st.sampled_from([1, 1000, 1000_000]))
def test_timestamps_are_no_cards(milliseconds, scale):
    assert redact(str(milliseconds * scale + 7)) == str(milliseconds * scale + 7)


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["password", "=", ": ", " is ", '"', " ", "x1y2z3w4", "\n"])))
def test_redacting_twice_changes_nothing(parts):
    once = redact("".join(parts))
    assert redact(once) == once


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit",
    ["sk-", "password ", 'password="', "://a:", "eyJ", "4111 ", "-----BEGIN PRIVATE KEY-----"],
)
def test_a_long_run_of_near_misses_does_not_hang(unit):
    assert redact(unit * (500_000 // len(unit)))


def test_metadata_is_redacted_by_value_and_by_name():
    given = {"note": ["sk-" + TAIL], "db": {"password": "swordfish"}, "max_token": 5}
    assert redact_value(given) == {"note": [MASK], "db": {"password": MASK}, "max_token": 5}
