import base64
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.util.redaction import add_named_secrets, add_secret, keeping_secrets, redact, redact_error
from tests.helpers.project import numbered

LEAKS = """
    import base64, os, urllib.parse
    def answer(name):
        value = os.environ.get(name, "")
        basic = base64.b64encode(f"app:{value}".encode()).decode()
        raise ValueError(f"{value} {urllib.parse.quote_plus(value)} {basic} Server=db;Password=not-in-env-1;")
"""
SECRETS = {
    "PGPASSWORD": "sunshine & rain",
    "DB_PASS": "hunter22",
    "MYSQL_PWD": "tr0ub4",
    "OPENAI_API_KEYS": "first-9f8e7d6c,second-1a2b3c4d",
    "SENTRY_DSN": "https://0123456789abcdef0123@errors.invalid/42",
    "STRIPE_KEY": "rk9Xw2LmQ4",
    "DATABASE": "Server=db;Password=in-a-string-7;Port=1",
}


def test_a_secret_in_an_error_is_masked_in_every_file(project):
    project.env |= SECRETS
    run = project.suite([{"input": name, "expected": "x"} for name in SECRETS], LEAKS).run().exits(1)
    written = run.said + "".join(path.read_text() for path in run.folder.rglob("*.*"))
    parts = [
        "sunshine",
        "hunter22",
        "tr0ub4",
        "9f8e7d6c",
        "1a2b3c4d",
        "0123456789abcdef",
        "rk9Xw2",
        "in-a-string",
    ]
    assert [part for part in [*parts, "not-in-env", "aHVudGVyMj", "1bnRlcjIy"] if part in written] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARTITION_KEY", "customer"),
        ("PARTITION_KEY", "customer_support_ticket_id"),
        ("MODEL_KEY", "gpt-4o-mini"),
        ("METRIC_KEY", "token_f1"),
        ("SORT_KEY", "strengths"),
        ("CACHE_KEY_PREFIX", "assistant"),
        ("METRIC_KEY", "correctness"),
        ("SORT_KEY", "created_at"),
        ("ROUTING_KEY", "orders.v2"),
        ("PRIMARY_KEY", "customerId"),
        ("MAX_TOKENS_PER_DAY", "10000000"),
        ("AUTH_MODE", "disabled"),
        ("PWD", "/home/app/project"),
        ("PASSWORD_FILE", "/run/db1"),
    ],
)
def test_an_ordinary_word_is_no_secret(name, value):
    with keeping_secrets():
        add_named_secrets({name: value})
        assert redact(value) == value


@given(
    st.text("abXY019+/&= é", min_size=10).filter(lambda text: len(text.strip()) > 9),
    st.text("u:", max_size=5),
)
def test_any_password_is_masked_in_any_spelling(password, before):
    password = password.strip()
    with keeping_secrets():
        add_named_secrets({"DB_PASSWORD": password})
        encoded = (
            encode(f"{before}{password}!".encode()).decode()
            for encode in (base64.b64encode, base64.urlsafe_b64encode)
        )
        assert all("[redacted]" in redact(text) for text in (quote(password), quote_plus(password), *encoded))


def test_masking_changes_no_score_and_what_it_keeps_from_being_recorded_is_counted(project, model):
    project.env["DB_PASSWORD"] = "correctness"
    project.suite(numbered(2), scorers=[{"type": "correctness", "name": "right", "judge": "openai/j"}])
    assert project.run().exits(0, "2 model calls could not be recorded").report["mean_score"] == 1


@pytest.mark.parametrize("name", ["PGPASSWORD", "DBPASS", "DB_PW", "SSHPASS", "DB_PASS_PROD"])
def test_a_password_may_be_a_short_word(name):
    with keeping_secrets():
        add_named_secrets({name: "letmein"})
        assert redact("tried letmein") == "tried [redacted]"


@pytest.mark.parametrize(
    "error", ["x;Password = Xy7;", "DB_PASSWORD=Xy7 failed", "passwd=Xy7", "Password=my Xy7;"]
)
def test_a_password_that_an_error_spells_out_is_masked(error):
    assert "Xy7" not in redact_error(error)


HEX = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"assert '{HEX[:12]}...{HEX[-13:]}' == 'x'", "assert '[redacted]...[redacted]' == 'x'"),
        (f"Wrong key: {HEX[:4]}****{HEX[-4:]}.", "Wrong key: [redacted]****[redacted]."),
        (f"{HEX[:20]}\n{HEX[20:]}", "[redacted]\n[redacted]"),
        (f"key={HEX[5:15]}", "key=[redacted]"),
        ("word " * 2000 + f"{HEX[:9]}…" + " word" * 2000, "word " * 2000 + "[redacted]…" + " word" * 2000),
        ("Commit 9f8e7d6, and so on... b1a0 is fine.", None),
        ("The production database is down...", None),
    ],
    ids=range(7),
)
def test_a_part_of_a_secret_is_one(text, masked):
    with keeping_secrets():
        add_secret(HEX)
        add_secret("production-database-Xk29fQ7z")
        assert redact(text) == (masked or text)
