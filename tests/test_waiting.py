import signal
import sys
import threading

import pytest

from symeq.waiting import interruptible


@pytest.mark.skipif(sys.platform == "win32", reason="It has no pthread_kill")
def test_ctrl_c_does_not_wait_for_the_call(ctrl_c):
    release, finished = threading.Event(), []

    @interruptible
    def long_call():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        finished.append(release.wait(30))

    with pytest.raises(KeyboardInterrupt):
        long_call()
    assert not finished
    release.set()


def test_outcomes_and_errors_pass_through():
    assert interruptible(int)("11", base=2) == 3
    with pytest.raises(ZeroDivisionError):
        interruptible(divmod)(1, 0)
