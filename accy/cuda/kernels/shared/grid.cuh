// A block's index in the grid. Users' kernels see only this file, so its names are public, and must
// not change.

// A long grid is folded into two axes, and may then have a few blocks too many.
__device__ inline unsigned block_index() { return blockIdx.y * gridDim.x + blockIdx.x; }
