"""Scratch as separate allocations, in which a sanitizer or the emulator sees each overrun."""


def allocate_apart(cupy, layout):
    return [(cupy.zeros if b.zeroed else cupy.empty)(b.length, b.type) for b in layout.buffers]
