"""For tests on Skerry that need something to be blocked before they go on."""
import csp


def until_blocked(activity, count=1):
    while csp.dump().count(activity) < count:
        csp.go(int).join()
