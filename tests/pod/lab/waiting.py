import time


def eventually(condition, what, patience=240):
    """Like `wait_for`, but it looks rarely, since each look takes CPU from the emulated machine."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return value
