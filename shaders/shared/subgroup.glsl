// For kernels whose threads work together through subgroups, of at least FEWEST_LANES. Their
// pipelines ask for full subgroups, and THREADS is a multiple of any width.
//
// The subgroup size that a driver reports may be wrong, and it may assign threads to subgroups in
// any order. So the width is worked out from the number of subgroups, and a thread's index from its
// subgroup and its lane.

#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require

#define SUBGROUP_WIDTH (uint(THREADS) >> findMSB(gl_NumSubgroups))
#define LANE gl_SubgroupInvocationID
#undef THREAD
#define THREAD (gl_SubgroupID * SUBGROUP_WIDTH + LANE)
