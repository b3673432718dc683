"""The Japanese encodings."""
import _multibytecodec

getcodec = _multibytecodec.MultibyteCodec
