import time
import timeit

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
        ("I set the API key to {}", "9f8e7d6c5b4a"),
        ("[db]\npassword = {}\nport = 1", "swordfish"),
        ("I changed my password to {}", "hunter22"),
        ("card {}", "4111\xa01111\xa01111\xa01111"),
        ("token = {}", "9f8e7d6c5b4a"),
        ('os.environ["DB_PASSWORD"] = "{}"', "swordfish"),
        ("config['api_key']='{}'", "plain words"),
        ('os.environ.setdefault("DB_PASSWORD", "{}")', "hunter22"),
        ('conn.setPassword("{}");', "hunter22"),
        ('password: str = "{}"', "swordfish"),
        ("const apiKey: string = '{}';", "swordfish"),
        ('var password string = "{}"', "swordfish"),
        ('password = "{}"', r"sword\"fish"),
        ("ENCRYPTION_KEY={}", "swordfish"),
        ("STRIPE_KEY={}", "a1b2c3d4e5f6a7b8c9"),
        ("DB_PASSWORD_PROD={}", "swordfish"),
        ("DB_PASSWORD_FRANKFURT={}", "hunter22"),
        ("DB_PASSWORD={}", "my_secret_pass"),
        ("SECRET_KEY_BASE: {}", "9f8e7d6c5b4a" * 60),
        ("JWT_SECRET={}", "s3cr3t!value"),
        ("AccountName=a;AccountKey={};EndpointSuffix=core.windows.net", TAIL + "+/a=="),
        ("Server=db;Password={};User Id=app", "swordfish"),
        ("- name: DB_PASSWORD\n  value: {}", "swordfish"),
        ('<add key="ApiKey" value="{}"/>', "swordfish"),
        ("**Password:** {}", "hunter22"),
        ("curl -u alice:{} https://example.com", "swordfish"),
        ("curl -X POST \\\n  --user 'alice:{}' example.com", "swordfish"),
        ("mysql -u root -p{} shop", "swordfish"),
        ("mysqldump -p'{}' shop", "sword fish"),
        ("sshpass -p {} ssh host", "swordfish"),
        ("docker login -u a -p {} registry", "swordfish"),
        ("redis-cli -h db -a {} ping", "swordfish"),
        ("CREATE ROLE app WITH PASSWORD '{}';", "swordfish"),
        ("create user a identified by '{}';", "swordfish"),
        ("Authorization: ApiKey {}", "dXNlcjpzd29yZGZpc2g="),
        ("Authorization: Basic {}", "YTpiY2Rl"),
        ("-H 'Authorization: SSWS {}' x", "00aB3cD9"),
        ('{{"Authorization": "{}"}}', TAIL),
        ("Authorization: Digest {}\nHost: a", 'username="a", response="6629fae4"'),
        ('[("X-Api-Key", "{}")]', "hunter22"),
        ("Cookie: {}\nHost: a", "theme=dark; sessionid=38afes7a8x"),
        ("Set-Cookie: {}; Path=/; HttpOnly", "sid=38afes7a8x"),
        ("post to https://hooks.slack.com/services/T01/B02/{}.", TAIL),
        ("https://discord.com/api/webhooks/123456789012345678/{}", TAIL + "-a_b"),
        ("https://ci.example.com/webhook/{}?branch=main", TAIL),
        ("smtp://bob@example.com:{}@mail.example.com:587", "swordfish"),
        ("https://example.com/a?token={}&page=2&raw", "9f8e7d6c5b4a"),
        ("https://example.com/a?api_key={}&raw#top", "swordfish"),
        ("https://a.blob.example.com/b?sv=2024&sig={}&se=2025", TAIL + "%3D"),
        ("İSTANBUL ПАРОЛЬ: {}", "hunter22"),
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
        "https://example.com:8443?to=bob@example.com",
        "Send the password to bob@example.com",
        "Email the API key to ops2@example.com, and reset the password to bob@example.com's inbox.",
        "I saved the password to 1Password.",
        "The password is SHA256 hashed, and the new password is 12-16 characters.",
        "connect(user=db_user, password=db_password)",
        "connect(password=pw)",
        "I saved the API key to 1Password. Pass api_key= first.",
        "username, password = proxy_auth",
        "private_key: Ed25519PrivateKey = ed25519.load(path)",
        "auth_token = base64.b64encode(raw)",
        "client_secret: Required[str]",
        "self.password = new_password",
        "{ password: hashedPassword,\n token: req.headers.token }",
        "const password = await bcrypt.hash(plain, 10);",
        'input("Password: "); name = input("Name: ")',
        "errors = {'password': 'Password is required'}",
        'fields = ["username", "password", "first_name"]',
        'api_key = "YOUR_API_KEY_HERE"',
        "PASSWORD_MIN_LENGTH=12 PASSWORD_FILE=secrets/db1.txt API_KEY_HEADER=X-Key-2",
        "public_key=a1b2c3d4e5f6a7b8c9 cache_key='user:1234:profile' sort_key=created_at",
        "https://example.com/a?token=x&user=bob&page=22",
        "https://example.com/docs/webhooks/set-up-webhooks-in-2024",
        "docker run -u 1000:1000 --name mysql -p 3306:3306 mysql",
        "mysql -u root -p shop",
        "Authorization: required before 2025",
        "Authorization: Bearer ${TOKEN}",
        "Cookie: oatmeal and raisin",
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


NEAR_MISSES = [
    "sk-",
    "password ",
    'password="',
    "://a:",
    "eyJ",
    "4111 ",
    "curl ",
    "mysql -",
    "token:",
]
NEAR_MISSES += [
    "-----BEGIN PRIVATE KEY-----",
    "password=a(",
    "://hooks.a/",
    "cookie:a=b;",
    "a_key=",
]
NEAR_MISSES += [
    "authorization:",
    "password is “",
    "?token=",
    "bearer ",
    "token=aaa.",
    r"\neyJaaaaaaaaa",
]


@pytest.mark.parametrize("unit", NEAR_MISSES)
def test_time_grows_in_step_with_a_run_of_near_misses(unit):
    def cost(characters):
        text = unit * (characters // len(unit))
        return min(timeit.repeat(lambda: redact(text), timer=time.thread_time, number=1, repeat=2))

    assert cost(24_000) < 24 * cost(3000) + 0.01  # 8 times if linear, and 64 if quadratic


@pytest.mark.parametrize(
    "shape",
    [
        lambda name, value: [["Accept", "text/html"], [name, value]],
        lambda name, value: ["Accept", "text/html", name, value],
        lambda name, value: [{"name": name, "value": value}],
        lambda name, value: {name: [value]},
    ],
)
@pytest.mark.parametrize(
    "header", [("Authorization", "Custom abc"), ("cookie", "a=b"), ("X-Auth-Token", "hunter22")]
)
def test_a_header_in_metadata_is_masked_in_any_shape(shape, header):
    assert redact_value({"headers": shape(*header)}) == {"headers": shape(header[0], MASK)}


def test_metadata_that_only_speaks_of_secrets_is_kept():
    given = {
        "fields": ["password", "email"],
        "session_id": "123e4567-e89b-12d3-a456-426614174000",
        "password_length": 12,
        "favourite_cookie": "oatmeal",
        "setting": {"name": "colour", "value": "a1b2c3d4e5"},
    }
    assert redact_value(given) == given


def test_metadata_is_redacted_by_value_and_by_name():
    given = {"note": ["sk-" + TAIL], "db": {"password": "swordfish"}, "max_token": 5}
    assert redact_value(given) == {"note": [MASK], "db": {"password": MASK}, "max_token": 5}
