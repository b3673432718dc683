"""What the library's East Asian encodings are built from. The C library's tables differ from CPython's in places."""
import codecs
from typing import Any

import _iconv

# Python's names, where the C library has another.
CHARSETS = {"shift_jis": "CP932", "shift_jis_2004": "SHIFT_JISX0213", "euc_jis_2004": "EUC-JISX0213",
            "euc_jisx0213": "EUC-JISX0213", "euc_jp": "EUC-JP", "euc_kr": "EUC-KR"}


class MultibyteCodec:
    def __init__(self, name: str) -> None:
        if name == "hz":
            raise LookupError("the encoding hz is not supported")
        self.name, self.charset = name, CHARSETS.get(name, name.upper())

    def encode(self, input: str, errors: str | None = None) -> tuple[bytes, int]:
        return _iconv.encode(self.name, self.charset, input, errors or "strict"), len(input)

    def decode(self, input: bytes, errors: str | None = None, final: bool = True) -> tuple[str, int]:
        return _iconv.decode(self.name, self.charset, input, errors or "strict", final)


class MultibyteIncrementalEncoder:
    codec: MultibyteCodec
    errors: str

    def encode(self, input: str, final: bool = False) -> bytes:
        return self.codec.encode(input, self.errors)[0]


class MultibyteIncrementalDecoder(codecs.BufferedIncrementalDecoder):
    codec: MultibyteCodec

    def _buffer_decode(self, input: Any, errors: str, final: bool) -> tuple[str, int]:
        return self.codec.decode(input, errors, final)


class MultibyteStreamReader:
    codec: MultibyteCodec

    def __init__(self, stream: Any, errors: str = "strict") -> None:
        super().__init__(stream, errors)  # type: ignore[call-arg]
        self.decode = lambda input, errors="strict": self.codec.decode(input, errors, False)


class MultibyteStreamWriter:
    pass
