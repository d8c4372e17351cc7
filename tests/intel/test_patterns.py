import random

import pytest

from ringfence.intel.brand import Brand
from ringfence.intel.text.patterns import find_patterns

MD5 = "0749bae92ca336a02c83d126e04ec628"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("It calls 185.99.2[.]117:443, then 2001:DB8::1.", ["ip 185.99.2.117", "ip 2001:db8::1"]),
        ("Scans come from 45.9.148.0/24.", ["cidr 45.9.148.0/24"]),
        ("(see hxxps[://]Evil[.]example[.]com/a_(b)?x=1).", ["url https://evil.example.com/a_(b)?x=1"]),
        ("bad(dot)ru and bad\u200b.top", ["domain bad.ru", "domain bad.top"]),
        ("Write to mule[at]proton[.]me or call +44 (0)20 7946 0958.", ["email mule@proton.me", "phone +442079460958"]),
        ("Pay DE89 3704 0044 0532 0130 00 NOW, not DE89370400440532013001", ["iban DE89370400440532013000"]),
        ("BE68 5390 0754 7034 ASAP", ["iban BE68539007547034"]),
        (
            "1BoatSLRHtKNngkdXEeobR76b53LETtpyT, 1BoatSLRHtKNngkdXEeobR76b53LETtpyU",
            ["wallet 1BoatSLRHtKNngkdXEeobR76b53LETtpyT"],
        ),
        (
            f"{MD5.upper()} uses T1566.001 and cve-2021-44228",
            [f"hash {MD5}", "technique T1566.001", "vulnerability CVE-2021-44228"],
        ),
        ("Version 45.2.3.4, v1.2.3.4, Chrome/120.0.0.0, Apache 2.4.1.0, 1.2.3.4.5, 300.1.1.1 at 10:30:15", []),
        ("The C2 server is 5.8.10.25", ["ip 5.8.10.25"]),
        ("It drops run.exe, setup.py and com.android.chrome, in ASP.NET.Then it ends.It pings google.com", []),
        (
            "It calls bad.top. For more information see https://blog.vendor.io/post. Mail tips@vendor.io",
            ["domain bad.top"],
        ),
        ("It calls bad[.]top, as https://news.example.org/story says.", ["domain bad.top"]),
        ("By research.reporter.com: it calls bad.top", ["domain bad.top"]),
    ],
)
def test_patterns(text, found):
    entities = find_patterns(text, ["https://www.reporter.com/blog"])
    assert [f"{entity.type} {entity.value}" for entity in entities] == found
    assert all(text[entity.start : entity.end] == entity.text == entity.text.strip() for entity in entities)


@pytest.mark.parametrize("seed", range(5))
def test_any_text_is_read_with_true_places(seed):
    pieces = [
        "a",
        "1",
        ".",
        "[.]",
        "@",
        "[at]",
        ":",
        "/",
        " ",
        "hxxp",
        "://",
        "com",
        "ü",
        "\u200b",
        "(",
        ")",
        "]",
        "+",
        "185.99.2.117",
    ]
    text = "".join(random.Random(seed).choices(pieces, k=20_000))
    entities = find_patterns(text + "".join(" " + piece * 20_000 for piece in ("a.", "1.", "a@", "1:", "[.]", "+1")))
    assert entities and all(text[e.start : e.end] == e.text for e in entities if e.end <= len(text))


def test_look_alikes():
    brand = Brand(["Nord Bank"], ["nordbank.de"])
    alike = [
        "n0rdbank.de",
        "nordbank.de.login.top",
        "secure-nord-bank.com",
        "nordbnak.de",
        "nordbank.net",
        "n\u043erdbank.de",
    ]
    assert all(brand.imitated_by(host) for host in [*alike, alike[-1].encode("idna").decode()])
    assert not any(
        brand.imitated_by(host) for host in ("nordbank.de", "www.nordbank.de", "suedbank.de", "nordstrom.com")
    )
    assert brand.named_in("selling NORDBANK logs") == ["Nord Bank"] and not brand.named_in("Fjord Bank")
