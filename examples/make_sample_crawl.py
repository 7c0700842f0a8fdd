"""Builds crawl/sample.warc.gz from pages/crawl.yaml: `python examples/make_sample_crawl.py`."""

import gzip
import re
import uuid
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import yaml

PAGES = Path(__file__).parent / "pages"
CRAWL = Path(__file__).parent / "crawl" / "sample.warc.gz"
ONE_PIXEL_GIF = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")


@dataclass(frozen=True)
class Response:
    url: str
    page: str = ""
    layout: str = ""
    replace: dict[str, str] = field(default_factory=dict)
    repeat: int = 1
    status: int = 200
    charset: str = "utf-8"
    #: The charset that the server declares, where that is not the true one.
    label: str = ""
    image: bool = False

    def html(self) -> str:
        content = (PAGES / f"{self.page}.html").read_text("utf-8") * self.repeat
        for old, new in self.replace.items():
            content = content.replace(old, new)
        host = urlsplit(self.url).netloc
        heading = re.search("<h1>(.*)</h1>", content)
        layout = Template((PAGES / f"layout-{self.layout}.html").read_text("utf-8"))
        return layout.substitute(title=heading[1] if heading else host, content=content, host=host)

    def http(self) -> bytes:
        if self.image:
            body, content_type = ONE_PIXEL_GIF, "image/gif"
        else:
            body = self.html().encode(self.charset, "xmlcharrefreplace")
            content_type = f"text/html; charset={self.label or self.charset}"
        status = f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}"
        return message(status, {"Content-Type": content_type}, body)

    def warc_record(self) -> bytes:
        headers = {
            "WARC-Type": "response",
            "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, self.url).urn}>",
            "WARC-Date": "2024-06-01T00:00:00Z",
            "WARC-Target-URI": self.url,
            "Content-Type": "application/http; msgtype=response",
        }
        return message("WARC/1.0", headers, self.http()) + b"\r\n\r\n"


def message(first_line: str, headers: dict[str, str], body: bytes) -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body


def build() -> bytes:
    entries = yaml.safe_load((PAGES / "crawl.yaml").read_text("utf-8"))
    return b"".join(gzip.compress(Response(**entry).warc_record(), mtime=0) for entry in entries)


if __name__ == "__main__":
    CRAWL.parent.mkdir(exist_ok=True)
    CRAWL.write_bytes(build())
