"""The Hong Kong encodings."""
import _multibytecodec

getcodec = _multibytecodec.MultibyteCodec
