"""A local worker: jobs on standard input, outcomes on standard output, all else to its log."""

import faulthandler
import gc
import os
import pickle
import queue
import signal
import sys
import threading


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    faulthandler.enable()
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        # The pipe closes when the parent ends, however it ends, and this worker then ends too.
        try:
            while True:
                jobs.put(pickle.load(incoming))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    gc.disable()  # importing makes many objects that all stay, so it is a sixth faster this way
    from stressrnn.study.jobs import execute

    gc.freeze()
    gc.enable()
    while True:
        pickle.dump(execute(pickle.loads(jobs.get())), outgoing)
        sys.stdout.flush()
        outgoing.flush()


if __name__ == "__main__":
    main()
