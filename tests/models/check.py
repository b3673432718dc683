#!/usr/bin/python3.11
"""Verify the Promela models with Spin, and show that each fails, for the expected reason, without a key step."""
import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEADLOCK = "invalid end state"
STARVATION = "acceptance cycle"

# Each case is a model, its switches, and what Spin must report: None if it must find nothing.
SOUND = [
    ("gil", "", None),
    ("gil", "LIVENESS", None),
    ("gil", "RESPONSIVE", None),
    ("gil", "RESPONSIVE LIVENESS", None),
    ("park", "", None),
    ("park", "N=1 LENT", None),
    ("park", "N=1 ALONE", None),
    ("park", "N=1 LIVENESS", None),
    ("park", "PLAIN LIVENESS", None),
    ("carriers", "ONE_SEAT", None),
    ("select", "", None),
    ("select", "LIVENESS", None),
    ("cancel", "NOTIFY", None),
    ("cancel", "NOTIFY EVENT", None),
    ("cancel", "JOIN", None),
    ("cancel", "GROUP", None),
]
LONG = [
    ("gil", "N=4", None),
    ("gil", "N=4 LIVENESS", None),
    ("gil", "N=4 RESPONSIVE", None),
    ("gil", "N=4 RESPONSIVE LIVENESS", None),
    ("park", "N=3 PLAIN", None),
    ("carriers", "WAKES=1", None),
    ("select", "WIDE", None),
]
BROKEN = [
    ("gil", "NO_RECHECK", "mutual_exclusion"),
    ("gil", "NO_REQUEST", DEADLOCK),
    ("gil", "NO_NOTIFY_ON_DROP", DEADLOCK),
    ("gil", "NO_NOTIFY_ON_SWITCH", DEADLOCK),
    ("gil", "NO_HEIR_WHEN_FORCED RESPONSIVE", "forced_switch"),
    ("gil", "NO_HEIR_AFTER_LONG_WAIT LIVENESS", STARVATION),
    ("gil", "WAITER_QUITS", DEADLOCK),
    ("gil", "RESPONSIVE NO_PROMOTION LIVENESS", STARVATION),
    ("park", "NO_CLAIM_CAS", "woken_once|one_outcome"),
    ("park", "NO_PENDING_CHECK", "no_lost_wakeup"),
    ("park", "NO_SUSPEND_CAS", "no_lost_wakeup"),
    ("park", "NO_INBOX_CHECK", "no_lost_wakeup"),
    ("park", "NO_SLEEP_EXCHANGE", "no_lost_wakeup"),
    ("park", "NO_BELL", "no_lost_wakeup"),
    ("park", "NO_TICK PLAIN LIVENESS", STARVATION),
    ("park", "LEAVE_UNCLAIMED N=1 ALONE", "woken_once|one_outcome"),
    ("carriers", "ONE_SEAT NO_LAST_LOOK", "no_lost_wakeup"),
    ("carriers", "ONE_SEAT NO_SLEEP_EXCHANGE", "one_carrier|queued_once|no_lost_wakeup"),
    ("carriers", "ONE_SEAT ASLEEP_TOO_SOON", "one_carrier"),
    ("carriers", "ONE_SEAT NO_ROUSED_FLAG", "no_lost_wakeup"),
    ("carriers", "ONE_SEAT NO_BELL", "no_lost_wakeup"),
    ("carriers", "ONE_SEAT NO_SUMMONS_ON_LEAVING", "no_lost_wakeup"),
    ("carriers", "ONE_SEAT NO_EVICTION", "no_lost_wakeup"),
    ("select", "NO_CLAIM", "neither_lost_nor_doubled"),
    ("select", "NO_TIMEOUT_CLAIM", "neither_lost_nor_doubled"),
    ("select", "NO_REFILL", "neither_lost_nor_doubled"),
    ("select", "UNLOCK_BEFORE_ENLIST", "no_lost_wakeup"),
    ("select", "NO_RELEASE_ON_CLOSE", "no_lost_wakeup"),
    ("select", "NO_LOCK_ORDER", "no_deadlock"),
    ("select", "NO_DELIST", "no_stale_entry"),
    ("select", "NO_FIFO LIVENESS", STARVATION),
    ("cancel", "NOTIFY NO_PASS_ON", "no_lost_item"),
    ("cancel", "NOTIFY NO_PASS_ON_AT_EXIT", "no_lost_item"),
    ("cancel", "NOTIFY EVENT NO_BROADCAST_CHECK", "no_false_wakeup"),
    ("cancel", "JOIN RELEASE_ON_CANCEL", "alive_until_ended"),
    ("cancel", "GROUP NO_CHECK_AT_START", "no_late_start"),
    ("cancel", "GROUP NO_WITHDRAWAL", "no_stray_cancel"),
    ("cancel", "GROUP WITHDRAW_ALL", "no_lost_cancel"),
    ("cancel", "GROUP TAKE_BESIDE_ERROR", "no_lost_cancel"),
    ("cancel", "GROUP NO_RENEWAL", "no_lost_cancel"),
]


def search(model, switches, optimise):
    """Build and run the verifier. Return its output, or that of the step that failed, and whether all steps ran."""
    liveness = "LIVENESS" in switches
    steps = [
        ["spin", *(f"-D{switch}" for switch in switches), "-a", f"{model}.pml"],
        ["gcc", "-w", "-O1" if optimise else "-O0", "-DMEMLIM=3000", "-DNFAIR=3" if liveness else "-DSAFETY",
         "-o", "pan", "pan.c"],
        ["./pan", "-n", "-m3000000", "-w22", *(["-a", "-f"] if liveness else [])],
    ]
    with tempfile.TemporaryDirectory(prefix="skerry-models-") as directory:
        for source in HERE.glob("*.pml"):
            shutil.copy(source, directory)
        for step in steps:
            done = subprocess.run(step, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            if done.returncode != 0:
                break
    return done.stdout, done.returncode == 0


def check(model, switches, expected, optimise):
    started = time.monotonic()
    output, ran = search(model, switches.split(), optimise)
    states = re.search(r"(\S+) states, stored", output)
    error = re.search(r"^pan:\d+: (.*)", output, re.MULTILINE)
    if expected is None:
        cut_short = re.search("too small|Search not completed|out of memory|MEMLIM", output)
        passed = "errors: 0" in output and not cut_short
        verdict = "verified"
    else:
        reason = error and re.search(expected, error[1])
        passed = bool(reason)
        verdict = f"fails: {reason[0]}" if reason else ""
    passed = passed and ran and states is not None
    if not passed:
        verdict = f"expected {expected or 'a complete search with no error'}"
    print(f"{'ok' if passed else 'FAIL':4} {model:6} {switches:32} {int(float(states[1])) if states else 0:>10,} states"
          f" {time.monotonic() - started:5.1f} s  {verdict}", flush=True)
    if not passed:
        print(output, file=sys.stderr)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="also verify larger configurations")
    parser.add_argument("words", nargs="*", help="run only the cases that have all these models and switches")
    arguments = parser.parse_args()
    for program in ("spin", "gcc"):
        if shutil.which(program) is None:
            parser.error(f"{program} is not installed")
    cases = [case for case in SOUND + BROKEN + (LONG if arguments.long else [])
             if set(arguments.words) <= {case[0], *case[1].split()}]
    if not cases:
        parser.error("no case matches")
    # For a small search, optimising the verifier takes longer than it saves.
    return 0 if all([check(*case, optimise=case in LONG) for case in cases]) else 1


if __name__ == "__main__":
    sys.exit(main())
