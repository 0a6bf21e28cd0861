// A block's place. Users' kernels see this file and no other, so its names are public, and fixed.

// A long grid is folded into two axes, and may then have a few blocks too many.
__device__ inline unsigned block_index() { return blockIdx.y * gridDim.x + blockIdx.x; }
