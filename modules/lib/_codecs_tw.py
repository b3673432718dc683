"""The Taiwanese encodings."""
import _multibytecodec

getcodec = _multibytecodec.MultibyteCodec
