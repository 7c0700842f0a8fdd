"""The columns of a corpus and its ledger, and the limits on one document."""

from typing import Literal

import pyarrow as pa

FORMAT_VERSION = 1

#: A page or text larger than this is dropped as `too_large`.
MAX_DOCUMENT_BYTES = 16 << 20

Kind = Literal["web", "wiki", "code", "paper", "book", "qa", "mail", "chat"]

STRING = pa.string()

DOCUMENT: dict[str, pa.DataType] = {
    "id": STRING,
    "text": STRING,
    "url": STRING,
    "source": STRING,
    "kind": STRING,
    "language": STRING,
    "meta": STRING,
}

#: A fetched page: its undecoded body and the charset that its HTTP header declared.
#: These exist only while a file is read; they are never stored.
PAGE: dict[str, pa.DataType] = {"html": pa.binary(), "charset": STRING}

#: Why a row left. All null while it is kept. `status` is "dropped" or "errored".
FATE: dict[str, pa.DataType] = {
    "status": STRING,
    "step": STRING,
    "reason": STRING,
    "value": pa.float64(),
    "limit": pa.float64(),
    "duplicate_of": STRING,
}

#: What a source yields. It sets `status`, `reason`, `value` and `limit` on a record that it cannot use.
RECORD = pa.schema(DOCUMENT | PAGE | FATE)

#: The name under which reading appears among the steps, in the manifest and the ledger.
READ_STEP = "read"
