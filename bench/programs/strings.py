"""Splitting, joining, formatting and scanning text."""


def main() -> object:
    total = 0
    for number in range(60_000):
        line = f"  item-{number}, {number * 0.25:.2f}, the quick brown fox  "
        name, price, words = (field.strip() for field in line.split(","))
        title = " ".join(word.capitalize() for word in words.split())
        total += len("%s=%s" % (name.upper().replace("-", "_"), price)) + title.find("Fox") + name.startswith("item-1")
        for letter in name[5:]:
            if letter in "13579":
                total += ord(letter)
    return total
