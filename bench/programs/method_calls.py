"""One method, called in a loop."""


class Account:
    def __init__(self) -> None:
        self.balance = 0

    def deposit(self, amount: int) -> None:
        self.balance += amount


def main() -> object:
    account = Account()
    for amount in range(4_000_000):
        account.deposit(amount)
    return account.balance
