"""Allocates each scratch buffer separately, so that a sanitizer or the emulator sees overruns."""


def allocate_apart(cupy, layout):
    return [(cupy.zeros if b.zeroed else cupy.empty)(b.length, b.type) for b in layout.buffers]
