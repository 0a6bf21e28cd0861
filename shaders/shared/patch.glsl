// A patch is what a thread of a serial kernel moves at once: COLUMNS neighbours from each of
// PATCH_ROWS rows. Past the last row or column, `load_patch` gives garbage, and `store_patch`
// writes only to a buffer's padding.

#define PATCH (PATCH_ROWS * COLUMNS)
#define EACH_COLUMN UNROLL for (uint c = 0u; c < COLUMNS; c++)

#if WHOLE_ROWS
#define WIDTH COLUMNS
#else
#define WIDTH width
#endif
