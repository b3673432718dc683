"""The Korean encodings."""
import _multibytecodec

getcodec = _multibytecodec.MultibyteCodec
