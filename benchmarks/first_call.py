"""Prints the seconds of a process's first call: python -m benchmarks.first_call DEVICE CASE N"""

import sys
import time

import accy
from accy.arguments.placement import named_device
from benchmarks import cases

if __name__ == "__main__":
    device, name, elements = sys.argv[1:]
    case = getattr(cases, name)(int(elements))
    call = case.resident(named_device(device))
    start = time.perf_counter()
    result = accy.to_numpy(call())  # The download is the wait that every device has.
    print(time.perf_counter() - start)
    case.check(lambda: result)
