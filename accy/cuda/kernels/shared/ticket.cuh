// Gives the block the next tile from an atomic counter. Blocks start in any order, and this way a
// block waits only for tiles whose blocks have started.
__device__ inline uint32 take_ticket(uint64* counter) {
    __shared__ uint32 ticket;
    if (threadIdx.x == 0) ticket = static_cast<uint32>(atomicAdd(counter, 1ull));
    __syncthreads();
    return ticket;
}
