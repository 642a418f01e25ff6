import asyncio
from types import SimpleNamespace

import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.api.oidc import Issuer, permissions_in
from afterwit.api.signing_keys import SECONDS_BETWEEN_FETCHES, SECONDS_FRESH, SECONDS_TRUSTED, SigningKeys
from afterwit.runtime.errors import StartupError
from afterwit.runtime.settings import load_settings
from afterwit.service.access import Caller
from afterwit.service.errors import ForbiddenError, UnauthenticatedError, UnavailableError
from tests.api.issuer import AUDIENCE, running_issuer

JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["learn", "afterwit.review", "other.admin", "admins"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.just("roles"), inner),
)


@pytest.fixture
def issuer():
    with running_issuer() as running:
        yield running


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def check(issuer, clock):
    return Issuer(issuer.url, AUDIENCE, "tid", SigningKeys(issuer.url, clock=lambda: clock.now)).caller


async def outcomes(check, tokens):
    return {type(each) for each in await asyncio.gather(*map(check, tokens), return_exceptions=True)}


async def test_a_token_of_each_algorithm_names_its_tenant_actor_and_scopes(issuer, check):
    issuer.publish("rsa", "RS256", alg="RS256", use="sig")
    issuer.publish("pss", "PS256")

    for key_id in issuer.published:
        assert await check(issuer.token(key_id, scp="learn")) == Caller(
            "acme", "oidc:ann", frozenset({"learn"})
        )
    assert issuer.requests == ["/.well-known/openid-configuration", "/keys"]


async def test_a_jwks_url_takes_the_place_of_discovery_and_another_claim_can_name_the_tenant(issuer):
    named = Issuer("urn:corp", AUDIENCE, "org", SigningKeys("urn:corp", f"{issuer.url}/keys"))

    caller = await named.caller(issuer.token(iss="urn:corp", org="globex"))

    assert (caller.tenant_id, issuer.requests) == ("globex", ["/keys"])


async def test_a_token_with_a_wrong_or_missing_claim_is_refused(issuer, check):
    wrong = [{"iss": "other"}, {"aud": "other"}, {"exp": 1}, {"nbf": 2**40}, {"sub": "a\0"}, {"sub": ""}]
    missing = [{name: None} for name in ("iss", "aud", "exp", "sub")]

    assert await outcomes(check, [issuer.token(**each) for each in wrong + missing]) == {UnauthenticatedError}
    assert await outcomes(check, [issuer.token(tid=each) for each in (None, "*", "a/b", ["a"])]) == {
        ForbiddenError
    }


async def test_a_token_that_is_not_signed_as_the_issuer_signs_is_refused(issuer, check):
    claims = jwt.decode(issuer.token(), options={"verify_signature": False})
    issuer.publish("for-encryption", use="enc")
    issuer.publish("rsa", "PS256", alg="RS256")
    issuer.publish("unpublished")
    del issuer.published["unpublished"]
    tokens = [
        jwt.encode(claims, None, "none", {"kid": "first"}),
        jwt.encode(claims, jwt.Key.load(issuer.published["first"]["x"], "HS256"), "HS256", {"kid": "first"}),
        issuer.token("unpublished", headers={"kid": "first"}),
        *map(issuer.token, ("for-encryption", "rsa", "unpublished")),
        *("clé", "a.b.c", "W10.W10.W10", "eyJhbGciOltdfQ.e30.", "eyJhbGciOiJSUzI1NiIsImtpZCI6W119.e30."),
    ]

    assert await outcomes(check, tokens) == {UnauthenticatedError}


async def test_a_new_key_is_picked_up_and_a_withdrawn_one_dropped(issuer, clock, check):
    await check(issuer.token())
    issuer.publish("second")
    clock.now += SECONDS_BETWEEN_FETCHES
    assert await outcomes(check, [issuer.token("second"), issuer.token()]) == {Caller}

    del issuer.published["first"]
    clock.now += SECONDS_FRESH
    assert await outcomes(check, [issuer.token()]) == {UnauthenticatedError}


@pytest.mark.parametrize(("is_down", "error"), [(False, UnauthenticatedError), (True, UnavailableError)])
async def test_unknown_key_ids_do_not_make_the_issuer_be_asked_again_and_again(issuer, check, is_down, error):
    issuer.is_down = is_down
    tokens = [issuer.token(headers={"kid": str(number)}) for number in range(50)]

    assert await outcomes(check, tokens) | await outcomes(check, tokens) == {error}
    assert len(issuer.requests) == (1 if is_down else 2)


async def test_known_keys_outlast_an_outage_for_a_while_and_the_issuer_is_found_again(issuer, clock, check):
    await check(issuer.token())
    issuer.is_down = True
    clock.now += SECONDS_FRESH
    assert await outcomes(check, [issuer.token()]) == {Caller}

    clock.now += SECONDS_TRUSTED
    assert await outcomes(check, [issuer.token()]) == {UnavailableError}

    issuer.is_down = False
    clock.now += SECONDS_BETWEEN_FETCHES
    assert await outcomes(check, [issuer.token()]) == {Caller}


async def test_discovery_that_names_another_issuer_is_not_trusted(issuer, check, caplog):
    issuer.name = "urn:another"

    assert await outcomes(check, [issuer.token()]) == {UnavailableError}
    assert "calls itself urn:another" in caplog.text


@pytest.mark.parametrize(
    ("claims", "scopes"),
    [
        ({"scp": "openid afterwit.learn", "scope": "admin"}, {"learn"}),
        ({"scope": "myelinate.review", "roles": ["admin"]}, {"review", "admin"}),
        ({"permissions": ["learn"], "realm_access": {"roles": ["afterwit.admin"]}}, {"learn", "admin"}),
    ],
)
def test_scopes_are_the_union_of_the_claims_that_issuers_use(claims, scopes):
    assert permissions_in(claims) == scopes


@given(st.dictionaries(st.sampled_from(["scp", "scope", "roles", "permissions", "realm_access"]), JSON))
def test_claims_of_any_shape_grant_only_what_they_name_exactly(claims):
    assert permissions_in(claims) <= {"learn", "review"}


@pytest.mark.parametrize(
    ("given_settings", "named"),
    [
        ({"ISSUER": "http://127.0.0.1"}, "AUDIENCE"),
        ({"JWKS_URL": "http://127.0.0.1/keys"}, "JWKS_URL"),
        ({"ISSUER": "urn:corp", "AUDIENCE": AUDIENCE}, "JWKS_URL"),
    ],
)
def test_half_a_configuration_stops_the_start(monkeypatch, given_settings, named):
    for name, value in given_settings.items():
        monkeypatch.setenv(f"AFTERWIT_OIDC_{name}", value)

    with pytest.raises(StartupError, match=f"^AFTERWIT_OIDC_{named}: "):
        load_settings()
