"""The ISO 2022 encodings of Japanese and Korean."""
import _multibytecodec

getcodec = _multibytecodec.MultibyteCodec
