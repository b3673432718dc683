"""asyncio's futures and tasks, which are native."""
import asyncio
import contextvars
import gc
import io

from checks import equal, raises, run_tests


def run(test):
    return lambda: asyncio.run(test())


async def outcome(awaitable):
    try:
        return await awaitable
    except BaseException as error:
        return type(error), error.args


@run
async def test_a_future_settles_once():
    future, seen = asyncio.Future(), []
    with raises(asyncio.InvalidStateError):
        future.result()
    for callback in seen.append, print, seen.append:
        future.add_done_callback(callback)
    equal(future.remove_done_callback(print), 1)
    with raises(TypeError):
        future.set_exception(StopIteration)
    future.get_loop().call_soon(future.set_result, (1, 2))
    equal((await future, seen, future.cancel(), repr(future)), ((1, 2), [future] * 2, False,
                                                                "<Future finished result=(1, 2)>"))
    with raises(asyncio.InvalidStateError):
        future.set_exception(KeyError)


@run
async def test_a_cancel_reaches_what_is_awaited():
    inner = asyncio.Future()
    waiting, unstarted = asyncio.create_task(outcome(inner)), asyncio.create_task(asyncio.sleep(0))
    unstarted.cancel("early")
    await asyncio.sleep(0)
    waiting.cancel("late")
    equal(await waiting, (asyncio.CancelledError, ("late",)))
    equal(await outcome(unstarted), (asyncio.CancelledError, ("early",)))
    equal((inner.cancelled(), waiting.cancelling(), waiting.uncancel(), waiting.uncancel()), (True, 1, 0, 0))


@run
async def test_a_task_has_a_name_a_stack_and_a_context():
    variable = contextvars.ContextVar("variable")

    async def change():
        variable.set(variable.get() + 1)
        await asyncio.sleep(0)
        return asyncio.current_task().get_name(), variable.get()

    variable.set(1)
    task, text = asyncio.create_task(change(), name=7), io.StringIO()
    task.print_stack(file=text)
    assert "in change" in text.getvalue() and task in asyncio.all_tasks()
    equal((await task, variable.get()), (("7", 2), 1))
    assert asyncio.current_task().get_name().startswith("Task-")


@run
async def test_a_task_refuses_what_it_cannot_wait_for():
    class Yielding:
        def __init__(self, value):
            self.value = value

        def __await__(self):
            yield self.value

    other = asyncio.new_event_loop()
    for awaitable, complaint in [(Yielding(1), "bad yield"), (Yielding(asyncio.Future()), "instead of yield from"),
                                 (other.create_future(), "different loop"), (asyncio.current_task(), "on itself")]:
        kind, (message,) = await outcome(awaitable)
        assert kind is RuntimeError and complaint in message
    other.close()


@run
async def test_the_methods_of_a_subclass_are_used():
    class Eager(asyncio.Future):
        def add_done_callback(self, callback, *, context):
            super().add_done_callback(callback, context=context)
            self.set_exception(KeyError("eager"))

    equal(await outcome(Eager()), (KeyError, ("eager",)))


@run
async def test_what_nobody_noticed_is_reported():
    messages = []
    asyncio.get_running_loop().set_exception_handler(lambda loop, details: messages.append(details["message"]))
    asyncio.Future().set_exception(KeyError)
    asyncio.create_task(outcome(asyncio.Future()))
    await asyncio.sleep(0)
    gc.collect()
    equal(messages, ["Future exception was never retrieved", "Task was destroyed but it is pending!"])


def test_without_a_loop():
    for action in asyncio.get_running_loop, asyncio.Future.__new__(asyncio.Future).get_loop:
        with raises(RuntimeError):
            action()


run_tests(globals())
