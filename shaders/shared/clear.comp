// Zeroes an intermediate. Kompute records no fill command, and cannot copy to device-only memory.

void main() {
    uint word = GROUP * THREADS + THREAD;
    if (word < count) words[word] = 0u;
}
