import pytest

from afterwit.endpoint import Endpoint, EndpointFinder
from afterwit.home import KEY_FILE, URL_FILE

LOCAL = "http://127.0.0.1:9001"


@pytest.fixture
def local_files(home):
    (home / URL_FILE).write_text(f"{LOCAL}\n")
    (home / KEY_FILE).write_text("aw_local\n")


def test_with_no_settings_the_local_server_is_found(local_files):
    assert EndpointFinder(None, None).find() == Endpoint(LOCAL, "aw_local")


def test_arguments_outrank_the_environment_which_outranks_the_files(local_files, monkeypatch):
    monkeypatch.setenv("AFTERWIT_URL", "http://env.test/")
    monkeypatch.setenv("AFTERWIT_API_KEY", "aw_env\n")
    assert EndpointFinder(None, None).find() == Endpoint("http://env.test", "aw_env")
    assert EndpointFinder("http://arg.test", "aw_arg").find() == Endpoint("http://arg.test", "aw_arg")


def test_a_key_alone_goes_to_the_local_server(local_files):
    assert EndpointFinder(None, "aw_mine").find() == Endpoint(LOCAL, "aw_mine")


def test_the_local_server_named_by_its_url_still_gets_its_key(local_files):
    assert EndpointFinder(f"{LOCAL}/", None).find().key == "aw_local"


@pytest.mark.parametrize("url", ["http://other.test", "http://127.0.0.1:9002", f"{LOCAL}0", f"{LOCAL}/x"])
def test_the_local_key_goes_to_no_other_url(local_files, url):
    assert EndpointFinder(url, None).find() == Endpoint(url, "")


def test_the_key_of_a_stopped_server_does_not_go_to_the_default_url(home):
    (home / KEY_FILE).write_text("aw_local")
    assert EndpointFinder(None, None).find() == Endpoint("http://127.0.0.1:8080", "")


def test_a_server_that_starts_after_its_client_is_found(request):
    finder = EndpointFinder(None, None)
    assert finder.find().url != LOCAL
    request.getfixturevalue("local_files")
    assert finder.find() == Endpoint(LOCAL, "aw_local")
