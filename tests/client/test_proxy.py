"""The choice of a proxy for host names, which a comparison with kubectl on loopback cannot show."""

import pytest
from yarl import URL

from gangsched.client.proxy import choose_proxy
from gangsched.model.errors import UserError


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("api.corp.test", "CORP.test", True),
        ("corp.test", "corp.test", True),
        ("notcorp.test", "corp.test", False),
        ("corp.test", ".corp.test", False),
        ("api.corp.test", "*.corp.test", True),
        ("corp.test", "corp.test:443", True),
        ("corp.test", "corp.test:6443,,:443", False),
        ("corp.test", "a.test, *", True),
        ("localhost", "x", True),
        ("[::1]", "x", True),
        ("[fd00::1]", "10.0.0.0/8,fd00::/8", True),
        ("[fd00::1]", "[fd00::1]:443", True),
        ("10.0.0.1", "0.1", False),
    ],
)
def test_no_proxy(host, no_proxy, is_direct, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert choose_proxy(URL(f"https://{host}"), "") == (None if is_direct else URL("http://proxy.test:3128"))


def test_a_socks_proxy_is_refused_by_name():
    with pytest.raises(UserError, match=r"the proxy socks5://proxy\.test:1080 from the kubeconfig's proxy-url"):
        choose_proxy(URL("https://corp.test"), "socks5://a:secret@proxy.test:1080")
