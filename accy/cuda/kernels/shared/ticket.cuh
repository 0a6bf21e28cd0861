// Gives the block the next tile from an atomic counter. Blocks start in any order, and this way a
// block waits only for tiles whose blocks have started.
template <class Word>
__device__ inline uint32 take_ticket(Word* counter) {
    __shared__ uint32 ticket;
    if (threadIdx.x == 0) ticket = static_cast<uint32>(atomicAdd(counter, Word(1)));
    __syncthreads();
    return ticket;
}
