"""Runs one script on both the reference Python and Skerry, and compares what they find."""
import marshal
import subprocess
import sys


def compare_with_skerry(script, surveys):
    """Each survey is a function that yields pairs of a question and an answer, which marshal can write.

    Call this at the end of a script in process/. Skerry runs the same script, and then only writes its answers.
    """
    if sys.implementation.name == "skerry":
        for survey in surveys:
            marshal.dump(list(survey()), sys.stdout.buffer)
        return
    from launch import SKERRY
    faults = []
    with subprocess.Popen([SKERRY, script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        for survey in surveys:
            expected = list(survey())
            assert expected, f"{survey.__name__} asked nothing"
            found = marshal.load(process.stdout)
            if len(found) != len(expected):
                faults.append(f"{survey.__name__} asked {len(found)} questions, not {len(expected)}")
            wrong = [(ours, theirs) for ours, theirs in zip(found, expected) if ours != theirs]
            faults += [describe(survey, len(wrong), *pair) for pair in wrong[::len(wrong) // 8 + 1]]
    assert process.returncode == 0, f"status {process.returncode}"
    assert not faults, "\n" + "\n".join(faults)


def describe(survey, count, ours, theirs):
    question, found = ours
    expected = theirs[1]
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        index = next((index for index, item in enumerate(found) if item != expected[index]), 0)
        question, found, expected = (question, index), found[index], expected[index]
    return f"{survey.__name__}, one of {count}: {question!a:.200} gave {found!a:.300}, not {expected!a:.300}"


def outcome(function, *arguments):
    """The result of a call, or a description of its error."""
    try:
        return function(*arguments)
    except (UnicodeDecodeError, UnicodeEncodeError) as error:
        return type(error).__name__, error.encoding, error.object, error.start, error.end, error.reason
    except Exception as error:
        return (type(error).__name__,)
