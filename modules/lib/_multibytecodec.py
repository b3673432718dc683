"""What the library's East Asian encodings are built from.

What is kept between calls is a shift state, and the start of a character's bytes or a character that may share its code
with the next.
"""
from typing import Any, Callable, Iterable

import _iconv

_MOST_PENDING_BYTES = 8
_SHIFT_STATE_SIZE = 8
_ENCODER_STATE_SIZE = 1 + _MOST_PENDING_BYTES + _SHIFT_STATE_SIZE  # a count, the pending text in UTF-8, and the shift


def _handler_name(errors: str | None) -> str:
    if errors is None:
        return "strict"
    if not isinstance(errors, str):
        raise TypeError(f"errors must be a string, not {type(errors).__name__}")
    return errors


def _as_text(input: object) -> str:
    return input if isinstance(input, str) else str(input)


class MultibyteCodec:
    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError("encoding name must be a string.")
        self.name = name
        self.first_encoding_state = _iconv.first_state(name, False)
        self.first_decoding_state = _iconv.first_state(name, True)

    def encode(self, input: str, errors: str | None = None) -> tuple[bytes, int]:
        return _iconv.encode(self.name, _as_text(input), _handler_name(errors), True, self.first_encoding_state)[:2]

    def decode(self, input: bytes, errors: str | None = None) -> tuple[str, int]:
        return _iconv.decode(self.name, input, _handler_name(errors), True, self.first_decoding_state)[:2]


class _Coder:
    codec: MultibyteCodec

    def __init__(self, errors: str | None = None) -> None:
        self.errors = _handler_name(errors)

    @property
    def errors(self) -> str:
        return self._errors

    @errors.setter
    def errors(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError("errors must be a string")
        self._errors = name


class _Encoder(_Coder):
    def __init__(self, errors: str | None = None) -> None:
        _Coder.__init__(self, errors)
        self._pending = ""
        self._state = self.codec.first_encoding_state

    def _feed(self, input: str, final: bool) -> bytes:
        text = self._pending + _as_text(input)
        data, taken, self._state = _iconv.encode(self.codec.name, text, self._errors, final, self._state)
        self._pending = text[taken:]
        return data


class _Decoder(_Coder):
    def __init__(self, errors: str | None = None) -> None:
        _Coder.__init__(self, errors)
        self._pending = b""
        self._state = self.codec.first_decoding_state

    def _feed(self, input: bytes, final: bool) -> str:
        before = self._pending
        data = before + input
        self._pending = b""  # illegal bytes are dropped, even if they raise an error
        text, taken, self._state = _iconv.decode(self.codec.name, data, self._errors, False, self._state)
        if final and taken < len(data):
            self._pending = before  # after this error, the caller may yet supply the rest of the character
            ending, taken, self._state = _iconv.decode(self.codec.name, data, self._errors, True, self._state, taken)
            text += ending
        self._pending = data[taken:]
        return text

    def reset(self) -> None:
        self._pending = b""
        self._state = _iconv.reset(self.codec.name, self._state)


class MultibyteIncrementalEncoder(_Encoder):
    def encode(self, input: str, final: bool = False) -> bytes:
        return self._feed(input, final)

    def reset(self) -> None:
        self._pending = ""
        self._state = _iconv.reset(self.codec.name, self._state)

    def getstate(self) -> int:
        pending = self._pending.encode()
        return int.from_bytes(bytes([len(pending)]) + pending + self._state, "little")

    def setstate(self, state: int, /) -> None:
        if not isinstance(state, int):
            raise TypeError(f"setstate() argument must be int, not {type(state).__name__}")
        size, *rest = state.to_bytes(_ENCODER_STATE_SIZE, "little")
        if size > _MOST_PENDING_BYTES:
            raise UnicodeError("pending buffer too large")
        self._pending = bytes(rest[:size]).decode()
        self._state = bytes(rest[size:size + _SHIFT_STATE_SIZE])


class MultibyteIncrementalDecoder(_Decoder):
    def decode(self, input: bytes, final: bool = False) -> str:
        return self._feed(input, final)

    def getstate(self) -> tuple[bytes, int]:
        return self._pending, int.from_bytes(self._state, "little")

    def setstate(self, state: tuple[bytes, int], /) -> None:
        if not isinstance(state, tuple) or len(state) != 2:
            raise TypeError("setstate(): illegal state argument")
        pending, flags = state
        if not isinstance(pending, bytes) or not isinstance(flags, int):
            raise TypeError("setstate(): illegal state argument")
        if len(pending) > _MOST_PENDING_BYTES:
            raise UnicodeError("pending buffer too large")
        self._state = flags.to_bytes(_SHIFT_STATE_SIZE, "little")
        self._pending = pending


class MultibyteStreamReader(_Decoder):
    def __init__(self, stream: Any, errors: str | None = None) -> None:
        _Decoder.__init__(self, errors)
        self.stream = stream

    def _read_with(self, read: Callable[..., bytes], size: int | None) -> str:
        if size is None:
            size = -1
        if not isinstance(size, int):
            raise TypeError("arg 1 must be an integer")
        while size != 0:
            data = read() if size < 0 else read(size)
            if not isinstance(data, bytes):
                raise TypeError(f"stream function returned a non-bytes object ({type(data).__name__})")
            is_last = size < 0 or not data
            text = self._feed(data, is_last)
            if text or is_last:
                return text
            size = 1  # an empty result would pass for the end, so go on until a character is whole
        return ""

    def read(self, sizeobj: int | None = None, /) -> str:
        return self._read_with(self.stream.read, sizeobj)

    def readline(self, sizeobj: int | None = None, /) -> str:
        return self._read_with(self.stream.readline, sizeobj)

    def readlines(self, sizehintobj: int | None = None, /) -> list[str]:
        return self._read_with(self.stream.read, sizehintobj).splitlines(keepends=True)


class MultibyteStreamWriter(_Encoder):
    def __init__(self, stream: Any, errors: str | None = None) -> None:
        _Encoder.__init__(self, errors)
        self.stream = stream

    def write(self, strobj: str, /) -> None:
        self.stream.write(self._feed(strobj, False))

    def writelines(self, lines: Iterable[str], /) -> None:
        for line in lines:
            self.stream.write(self._feed(line, False))

    def reset(self) -> None:
        if self._pending:
            self.stream.write(self._feed("", True))
