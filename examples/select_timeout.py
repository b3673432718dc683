"""Wait for whichever comes first: an answer from either of two services, or the end of our patience."""
import time

import csp


def service(answer: str, delay: float, out: csp.Channel[str]) -> None:
    time.sleep(delay)  # parks this task only
    out.send(answer)


quick: csp.Channel[str] = csp.Channel()
slow: csp.Channel[str] = csp.Channel()
csp.go(service, "the quick service answered", 0, quick)
csp.go(service, "the slow service answered", 3600, slow)

print(csp.select(quick, slow)[1])
index, answer = csp.select(slow, csp.after(0.1))
print(answer if index == 0 else "gave up on the slow service")
