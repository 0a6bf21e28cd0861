// Blocks start in any order. With a ticket, a block waits only on those that have started.
__device__ inline uint32 take_ticket(uint64* counter) {
    __shared__ uint32 ticket;
    if (threadIdx.x == 0) ticket = static_cast<uint32>(atomicAdd(counter, 1ull));
    __syncthreads();
    return ticket;
}
