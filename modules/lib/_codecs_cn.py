"""The Chinese encodings."""
import _multibytecodec

getcodec = _multibytecodec.MultibyteCodec
