"""What may be fetched, and how much of it. Every address that is tried here is a server of the test's own."""

import gzip
import itertools
import time

import pytest

from provenloop.core.literature.deadline import Deadline
from provenloop.core.literature.net import http
from provenloop.core.literature.net.addresses import is_loopback, is_public, same_server
from tests.literature.services import Reply


def get(url, *, trusted=True, limit=2**20, seconds=10):
    return http.get(url, Deadline.after(seconds), limit=limit, trusted=trusted)


def test_addresses_are_classified():
    private = """127.0.0.1 127.8.8.8 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
    255.255.255.255 ::1 :: fe80::1%eth0 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1
    ::127.0.0.1 2002:7f00:1:: 64:ff9b::a00:1"""
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


def test_loopback_and_same_server_go_by_the_host():
    assert all(map(is_loopback, ["http://localhost:1", "http://127.0.0.1", "http://[::1]:1/"]))
    assert not any(map(is_loopback, ["http://127.0.0.1.example.org", "http://localhost@example.org", "http://[", ""]))
    assert same_server("http://wiki/a", "https://wiki/b") and not same_server("http://wiki", "http://wiki:8080")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_found_link_is_not_followed_to_this_machine(host, serve):
    server = serve(lambda _: "private")
    url = server.url.replace("127.0.0.1", host)
    with pytest.raises(http.ChannelError, match="private address"):
        get(url, trusted=False)
    assert not server.requests
    assert get(url).body == b"private"


def test_nor_after_a_redirect(serve, monkeypatch):
    inner = serve(lambda _: "private")
    outer = serve(lambda r: Reply("", 302, {"Location": inner.url if r.path == "/next" else "/next"}))
    with pytest.raises(http.ChannelError, match="private address"):
        get(outer.url)

    # The outer server stands in for a public one: its two hops pass the check, and the third is checked for real.
    verdicts = iter([True, True])
    monkeypatch.setattr(http, "is_public", lambda address: next(verdicts, is_public(address)))
    with pytest.raises(http.ChannelError, match="private address"):
        get(outer.url, trusted=False)
    assert [request.path for request in outer.requests] == ["/", "/next"] * 2 and not inner.requests


def test_the_checked_address_is_the_one_connected_to(serve, monkeypatch):
    server = serve(lambda _: "page")
    monkeypatch.setattr(http, "_public_address", lambda url: "127.0.0.1")
    assert get(server.url.replace("127.0.0.1", "localhost"), trusted=False).body == b"page"
    assert server.requests[0].headers["Host"].startswith("localhost:")


@pytest.mark.parametrize(("location", "cause"), [("/again", "redirects more than"), ("file:///x", "Only valid http")])
def test_redirects_end(location, cause, serve):
    with pytest.raises(http.ChannelError, match=cause):
        get(serve(lambda _: Reply("", 302, {"Location": location})).url)


@pytest.mark.parametrize(
    "reply",
    [
        lambda: Reply("", headers={"Content-Length": str(2**40)}),
        lambda: Reply(itertools.repeat(b"x" * 2**16)),
        lambda: Reply(gzip.compress(bytes(2**23)), headers={"Content-Encoding": "gzip"}),
    ],
    ids=["declared", "endless", "packed"],
)
def test_size_is_capped(reply, serve):
    with pytest.raises(http.ChannelError, match="over the limit of 1 MB"):
        get(serve(lambda _: reply()).url)


def test_a_packed_reply_is_unpacked(serve):
    assert get(serve(lambda _: Reply(gzip.compress(b"text"), headers={"Content-Encoding": "gzip"})).url).body == b"text"


def test_a_trickle_is_cut_off(serve):
    server = serve(lambda _: Reply(time.sleep(0.02) or b"x" for _ in itertools.count()))
    with pytest.raises(http.ChannelError) as raised:
        get(server.url, seconds=0.2)
    assert raised.value.outcome == "timeout"
