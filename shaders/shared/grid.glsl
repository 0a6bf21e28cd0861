// A thread's place. Users' kernels see this file and no other, so its names are public, and fixed.

#define THREAD gl_LocalInvocationID.x
// A long grid is folded into two axes, and may then have a few groups too many.
#define GROUP (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)
