"""json.dumps and json.loads."""
import json


def main() -> object:
    people = [{"id": n, "name": f"user {n}", "score": n / 7, "tags": ["a", "é"], "boss": None} for n in range(500)]
    return sum(len(json.loads(json.dumps(people))) + len(json.dumps(people[n], indent=2)) for n in range(150))
