"""Encoding and decoding text that is not ASCII."""

FRENCH = "Le cœur déçu mais l'âme plutôt naïve, il rêva d'été. " * 200
RUSSIAN = "Съешь же ещё этих мягких французских булок. " * 200
CHINESE = "天地玄黄，宇宙洪荒。" * 800


def main() -> object:
    jobs = [(FRENCH, "cp1252"), (RUSSIAN, "cp1251")]
    jobs += [(text, encoding) for text in (FRENCH, RUSSIAN, CHINESE) for encoding in ("utf-8", "utf-16", "utf-32")]
    total = 0
    for _ in range(500):
        for text, encoding in jobs:
            total += len(text.encode(encoding).decode(encoding))
    return total
