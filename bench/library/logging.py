"""Log records that are formatted and written, and others that are below the level."""
import io
import logging


def main() -> object:
    stream = io.StringIO()
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("%(levelname)s %(name)s %(funcName)s: %(message)s"))
    logger = logging.Logger("shop.orders", logging.INFO)
    logger.addHandler(handler)
    for number in range(15_000):
        logger.debug("looking at order %d", number)
        logger.info("order %d went to %s", number, "Oslo")
        logger.warning("stock is low")
    return len(stream.getvalue())
