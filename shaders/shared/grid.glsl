// The indices of a thread and its group. Users' kernels see only this file, so its names are
// public, and must not change.

#define THREAD gl_LocalInvocationID.x
// A long grid is folded into two axes, and may then have a few groups too many.
#define GROUP (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)
