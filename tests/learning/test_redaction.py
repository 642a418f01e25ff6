import base64
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.redaction import redact, redact_json, secret_kinds
from tests.public_data import public_data

# Fake secrets are put together here, so that no scanner finds one in the repository.
NOISE = "q7Zr2LmX9vBt4KcW8nHs3JdY6fGp1TaE5uRo0iNwQ7zR2lMx9VbT4kCw8NhS3jDy"
PASSWORD = "plum" + "tree99"
JWT = "ey" + "JhbGciOiJIUzI1NiJ9." + "ey" + "JzdWIiOiIxIn0." + NOISE[:43]
LOGIN = base64.b64encode(f"ines:{PASSWORD}".encode()).decode()
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
KEY_LINES = f"{NOISE}\n{NOISE[::-1]}\nAb3d=="
PEM = f"{BEGIN}\n{KEY_LINES}\n{END}"

KEYS = {
    "aw" + "_" + NOISE[:43]: "afterwit-key",
    "aw" + "_-" + NOISE[:41] + "-": "afterwit-key",
    "sk" + "-ant-api03-" + NOISE: "anthropic-key",
    "sk" + "-proj-" + NOISE: "api-key",
    "sk" + "_live_" + NOISE[:24]: "stripe-key",
    "AK" + "IA" + NOISE[:16].upper(): "aws-key",
    "AI" + "za" + NOISE[:35]: "google-key",
    "gh" + "p_" + NOISE[:36]: "github-token",
    "github" + "_pat_" + NOISE: "github-token",
    "xo" + "xb-1234567890-" + NOISE[:24]: "slack-token",
    "hf" + "_" + NOISE[:34]: "hugging-face-token",
    "hv" + "s." + NOISE: "vault-token",
    "da" + "pi" + "0a1b" * 8: "databricks-token",
    JWT: "jwt",
    PEM: "private-key",
}

PERSONAL = {
    "ines.valadares+shop@mail.example.co.uk": "[EMAIL]",
    "josé@example.es": "[EMAIL]",
    "o'brien@example.ie": "[EMAIL]",
    "ines%40example.com": "[EMAIL]",
    "4111 1111 1111 1111": "[CARD]",
    "4111\u00a01111\u00a01111\u00a01111": "[CARD]",
    "5555-5555-5555-4444": "[CARD]",
    "4111111111111111": "[CARD]",
    "3782 822463 10005": "[CARD]",
    "123-45-6789": "[SSN]",
    "+1 415 555 2671": "[PHONE]",
    "+14155552671": "[PHONE]",
    "+44 (0)20 7946 0958": "[PHONE]",
    "+351 912 345 678": "[PHONE]",
    "(415) 555-2671": "[PHONE]",
    "555-123-4567": "[PHONE]",
    "1-800-555-0199": "[PHONE]",
    "020 7946 0958": "[PHONE]",
    "06 12 34 56 78": "[PHONE]",
    "０９０-１２３４-５６７８": "[PHONE]",
    "DE89 3704 0044 0532 0130 00": "[IBAN]",
    "GB82WEST12345698765432": "[IBAN]",
    "be68 5390 0754 7034": "[IBAN]",
}

# Each is a text with a gap, what goes into the gap, and what takes its place.
IN_CONTEXT = [
    *[
        (text, PASSWORD, "[REDACTED password]")
        for text in [
            "DB_PASSWORD=§",
            "export PGPASSWORD='§' && psql",
            '{"user": "ines", "password": "§"}',
            "{'newPassword': '§'}",
            'config["password"] = "§"',
            "mysql --password=§ -h db",
            "mysql --password § -h db",
            "password: §\nhost: db",
            "**Password:** §",
            "<password>§</password>",
            "Server=db;Pwd=§;Database=shop",
            "https://example.com/login?password=§&next=home",
            "postgres://app:§@db.example.com:5432/shop",
            "redis://:§@cache",
            "curl -s -u ines:§ https://example.com",
            "My password is §.",
            "the password for the staging box is § if you need it",
            "I changed my password to § yesterday",
            "log in with password § please",
            '{"password": "§',
            "mysqldump -u root -P3306 -p§ shop",
            "sshpass -p '§' ssh db",
            "docker login -u ci -p § registry.example.com",
            "- name: SMTP_PASSWORD\n  value: §",
            "Mi contraseña es §, gracias",
            "密码是§谢谢",
        ]
    ],
    ("postgres://app:§@db.example.com/shop", "p@ssw0rd", "[REDACTED password]"),
    ("postgres://app:§@db.example.com/shop", "pa/ssw0rd", "[REDACTED password]"),
    ("mysql --password=§", "mypassword", "[REDACTED password]"),
    ("POSTGRES_PASSWORD=§", "postgres", "[REDACTED password]"),
    ("my password is §, can you check?", "swordfish", "[REDACTED password]"),
    ("my password is § and it fails", "$ecr3t!", "[REDACTED password]"),
    ('password = "§"', "correct horse battery", "[REDACTED password]"),
    ('{"password": "§", "a": 1}', 'it\\"s', "[REDACTED password]"),
    ("My API key is §", NOISE[:20], "[REDACTED api-key]"),
    ("x-api-key: §", NOISE[:20], "[REDACTED api-key]"),
    ("MAPS_KEY=§", NOISE[:20], "[REDACTED api-key]"),
    ("aws_secret_access_key = §", NOISE[:20] + "/" + NOISE[:19], "[REDACTED api-key]"),
    ("client_secret=§&scope=all", NOISE[:20], "[REDACTED secret]"),
    ("GITHUB_TOKEN=§", NOISE[:20], "[REDACTED token]"),
    ("Authorization: Bearer §", NOISE[:20], "[REDACTED bearer-token]"),
    ("Authorization: Bearer §", "opaque", "[REDACTED authorization]"),
    ("send bearer §.", NOISE[:20], "[REDACTED bearer-token]"),
    ("Authorization: Basic §", LOGIN, "[REDACTED basic-credentials]"),
    ("Cookie: §\nHost: shop", "sid=abc; theme=dark", "[REDACTED cookie]"),
    ("PRIVATE_KEY=§\nNEXT=1", PEM, "[REDACTED private-key]"),
    ("key:\n§\n\nThat was all of it.", f"{BEGIN}\n{NOISE}\n{NOISE[:9]}", "[REDACTED private-key]"),
    ("(cut)\n§\ndone", f"{KEY_LINES}\n{END}", "[REDACTED private-key]"),
    ("1→§\n", f"{BEGIN}\n   2→{NOISE}\n   3→{NOISE}", "[REDACTED private-key]"),
    (
        "§",
        f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n{NOISE}",
        "[REDACTED private-key]",
    ),
    ("§", f"{BEGIN}\nabc\n{END}", "[REDACTED private-key]"),
    ("my phone number is §", "4155552671", "[PHONE]"),
    ("call me on § tonight", "912 345 678", "[PHONE]"),
    ("§ § § § § §", "090-1234-5678", "[PHONE]"),
    ("§ 2024 was the year", "+1 415 555 2671", "[PHONE]"),
    ("Ring § tonight", "0412 345 678", "[PHONE]"),
    ("Handynummer: §", "0171 2345678", "[PHONE]"),
    ("http://localhost:8083/events?user=§", "ines@example.com", "[EMAIL]"),
    ("write to § please", "ines dot v at example dot com", "[EMAIL]"),
    ("write to § please", "ines (at) example.com", "[EMAIL]"),
    ("exp 11/28 cvv §", "737", "[REDACTED code]"),
    ("The PIN for my card is §.", "4821", "[REDACTED code]"),
    ("Your one-time code is §.", "482913", "[REDACTED code]"),
    ("https://example.com/a.pdf?sp=r&sig=§&v=2", NOISE[:43] + "%3D", "[REDACTED signature]"),
    ("/bot1234567890:§/sendMessage", "AA" + NOISE[:33], "[REDACTED telegram-token]"),
    ("SSN: §", "123456789", "[SSN]"),
    ("§ 12/29 123", "4111 1111 1111 1111", "[CARD]"),
    ("in 2024 § expired", "4111 1111 1111 1111", "[CARD]"),
    ("§ FROM savings", "BE68 5390 0754 7034", "[IBAN]"),
    ("邮箱是§谢谢", "ines@example.com", "[EMAIL]"),
]

HARMLESS = [
    "Order 4400123456789",
    "order #4111111111111111 shipped",
    "part no. 123-45-6789",
    "build 1700000000 at 1700000000123 or 1700000000123456789",
    "192.168.100.200 and 10.0.0.1:8080",
    "2024-05-15T10:30:00+05:30, 2024-05-15 10:30:00 and 05-15-2024 10:30",
    "+2024-05-15 10 rows",
    "at +37.774929123, -122.4194155 with p = 0.4111111111111111",
    "sizes 100 200 300 4000",
    "version 10.15.7.1234 of react@18.2.0, icon@2x.png",
    "41111111-1111-1111-8111-411111111111",
    "ep_4111111111111111aabbccddeeff0011 and key_0123456789abcdef0123456789abcdef",
    "sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    "git clone git@github.com:acme/shop.git or ssh://deploy@host.example.com/shop",
    "https://example.com:8443/users/@ines",
    "+@pytest.mark.slow",
    "max_tokens: 500",
    '{"token": "USDC", "next_page_token": "a1b2c3d4e5", "password": null, "sort_key": "a1b2c3d4"}',
    "the password is required",
    "My password is not working. The password was changed. The password is case-sensitive.",
    "The password is 12 characters long",
    "Forgot your password? Password: at least 8 characters",
    "The secret is patience. The key is practice.",
    "The gate code is 4821#, and my locker code word is quillfern",
    "token = get_token()",
    "auth_token = base64.b64encode(login)",
    "API_KEY=sk-... HF_TOKEN=hf_***",
    "password: str",
    "password: SecretStr",
    "connect(password=password, api_key=settings.api_key, token=tok)",
    'api_key = os.environ["API_KEY"]',
    'password = input("Password: ") or ask("again")',
    "if password == other: pass",
    "export API_KEY=$OTHER_KEY TOKEN=${TOKEN} SECRET=$(cat file) PASSWORD=<password>",
    'API_KEY="your-api-key" PASSWORD=******** TOKEN=ghp_' + "x" * 36,
    "Authorization: Bearer $TOKEN",
    "postgres://app:${DB_PASSWORD}@db/shop",
    "grep github ~/.git-credentials 2>/dev/null",
    "Tokens go on `Authorization: Bearer`",
    "mysql -u root -p shop && mkdir -p out2",
    "pin: 13, spin: 4821, error code: 4821",
    "- name: LOG_LEVEL\n  value: debug2",
    "Look at the dot com boom",
    "Das Passwort ist falsch",
    "PWD=/home/ines/shop",
    "Use bearer authentication or basic authentication. Prior authorization: required",
    "task-management-for-remote-teams and sk-learn-is-a-python-library",
    f"A key starts with {BEGIN} and ends with {END}.",
]


@pytest.mark.parametrize(("data", "placeholder"), PERSONAL.items())
def test_personal_data_is_replaced_by_its_kind(data, placeholder):
    assert redact(f"Is {data} on file? Use {data}.") == f"Is {placeholder} on file? Use {placeholder}."
    assert secret_kinds(data) == []


@pytest.mark.parametrize(("key", "kind"), KEYS.items(), ids=KEYS.values())
def test_a_key_of_a_known_format_is_replaced_whole(key, kind):
    assert redact(f"Try {key}, then stop.") == f"Try [REDACTED {kind}], then stop."
    assert secret_kinds(key) == [kind]


@pytest.mark.parametrize(("text", "value", "placeholder"), IN_CONTEXT)
def test_only_the_value_goes_and_its_context_stays(text, value, placeholder):
    assert redact(text.replace("§", value)) == text.replace("§", placeholder)


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_resembles_a_secret_or_personal_data_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("value", [*KEYS, "josé@example.es", "4111 1111 1111 1111"], ids=lambda v: v[:4])
def test_json_escaped_inside_a_string_is_redacted_and_stays_valid(value, depth):
    sent = {"note": f"是\n{value}\nend", "password": 'a "b" c', "db_password": 123456}
    for _ in range(depth):
        sent = json.dumps(sent)
    stored = redact(sent)
    for _ in range(depth):
        stored = json.loads(stored)
    hidden = "[REDACTED password]"
    assert stored == {"note": f"是\n{redact(value)}\nend", "password": hidden, "db_password": hidden}


def test_the_kinds_of_secret_are_listed_once_and_sorted():
    assert secret_kinds(f"PASSWORD={PASSWORD} {JWT} {JWT} ines@example.com") == ["jwt", "password"]


def test_a_secrets_name_redacts_its_value_at_any_depth():
    sent = {
        "calls": [{"password": "letmein", "apiKey": ["a", "b"], "DB_PASSWORD": 1234}],
        "headers": {"Authorization": "Bearer abc"},
        "env": [{"name": "CLIENT_SECRET", "value": "abc"}],
        "secret": {"old": "abc"},
    }
    assert redact_json(sent) == {
        "calls": [
            {
                "password": "[REDACTED password]",
                "apiKey": ["[REDACTED api-key]", "[REDACTED api-key]"],
                "DB_PASSWORD": "[REDACTED password]",
            }
        ],
        "headers": {"Authorization": "[REDACTED authorization]"},
        "env": [{"name": "CLIENT_SECRET", "value": "[REDACTED secret]"}],
        "secret": {"old": "[REDACTED secret]"},
    }


def test_a_key_says_what_a_bare_number_is():
    sent = {"phone": "4155552671", "card_number": 4111111111111111, "order_id": "4111111111111111"}
    assert redact_json(sent) == {"phone": "[PHONE]", "card_number": "[CARD]", "order_id": "4111111111111111"}
    assert redact_json({"card_cvc": 737, "pin": 13}) == {"card_cvc": "[REDACTED code]", "pin": 13}


def test_other_json_is_kept_as_sent():
    sent = {
        "max_tokens": 500,
        "token": "USDC",
        "has_password": True,
        "api_key": None,
        "secret": "",
        "numbers": [4111111111111111, 0.5],
        "properties": {"password": {"type": "string", "description": "The user's password"}},
    }
    assert json.dumps(redact_json(sent)) == json.dumps(sent)


def test_keys_that_redact_alike_keep_their_own_entries():
    sent = {"ines@example.com": 1, "omar@example.com": 2, "[EMAIL]": 3}
    assert redact_json(sent) == {"[EMAIL] (2)": 1, "[EMAIL] (3)": 2, "[EMAIL]": 3}


FRAGMENTS = [
    *KEYS,
    *PERSONAL,
    *HARMLESS,
    *(text.replace("§", value) for text, value, _ in IN_CONTEXT),
    *["password", "token", "Bearer ", "phone ", "order ", " is ", "://", BEGIN, END, PASSWORD, "[EMAIL]"],
    *" \n\"'\\=:@.-+(1a",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=6).map("".join)


@given(texts, st.integers(1, 12))
def test_redacting_twice_changes_nothing_more(text, repeats):
    once = redact(text * repeats)
    assert redact(once) == once


@given(
    st.recursive(
        texts | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8
    )
)
def test_redacting_json_twice_changes_nothing_more(value):
    once = redact_json(value)
    assert redact_json(once) == once


@given(texts, st.sampled_from(list(KEYS)), texts)
def test_no_surrounding_text_hides_a_key(before, key, after):
    assert key not in redact(f"{before}\n{key}\n{after}")


# At this size, quadratic work would outlast the suite's timeout.
@pytest.mark.parametrize(
    "unit",
    [
        "a.",
        "1",
        "1 ",
        "a@",
        "-----BEGIN ",
        BEGIN,
        END,
        "eyJ",
        "token=a(",
        "://a:",
        "\\",
        "mysql ",
        "a dot ",
        "pin on ",
    ],
)
def test_a_long_repetitive_text_comes_back_unchanged(unit):
    text = unit * (500_000 // len(unit))
    assert redact(text) == text


def test_real_airline_runs_lose_their_email_addresses_and_nothing_else():
    for line in public_data("tau-bench-airline/gpt-4o-airline.jsonl").read_text().splitlines():
        assert redact(line) == re.sub(r"[\w.]+@\w+\.com", "[EMAIL]", line)


def test_real_conversations_are_kept():
    conversations = json.loads(public_data("locomo/locomo5.json").read_text())
    assert redact_json(conversations) == conversations
