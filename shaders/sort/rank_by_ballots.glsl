// Ranks a tile by subgroups. Each takes a stretch of the tile, and counts its digits in 16 bits.

#define OWN_SLOT ((gl_SubgroupID * ITEMS + i) * SUBGROUP_WIDTH + LANE)
#define PAIRS (BINS / 2)

shared uint tile[max(TILE, THREADS / FEWEST_LANES * PAIRS)];  // At first it holds the counters.

#define COUNTERS(digit) tile[gl_SubgroupID * PAIRS + (digit) / 2u]
#define HALF(digit) ((digit) % 2u * 16u)

// How many keys with this digit the subgroup has met, in earlier calls and in earlier lanes.
uint rank_in_subgroup(uint digit) {
    uvec4 peers = subgroupBallot(true);
    UNROLL for (int bit = 0; 1 << bit < BINS; bit++) {
        int own = bitfieldExtract(int(digit), bit, 1);  // All ones, or zero.
        peers &= ~(subgroupBallot(own != 0) ^ uint(own));
    }
    uint earlier = subgroupBallotExclusiveBitCount(peers), met = 0u;
    uint all_peers = subgroupBallotBitCount(peers);
    if (earlier == 0u) met = atomicAdd(COUNTERS(digit), all_peers << HALF(digit));
    subgroupBarrier();
    // AMD's compiler in Mesa 22 has no subgroupBallotFindLSB of a mask that differs between lanes.
    uvec4 firsts = uvec4(findLSB(peers)) | uvec4(0u, 32u, 64u, 96u);
    uint leader = min(min(firsts.x, firsts.y), min(firsts.z, firsts.w));
    return (subgroupShuffle(met, leader) >> HALF(digit) & 0xffffu) + earlier;
}

void rank(inout uint slots[ITEMS]) {
    for (uint k = THREAD; k < gl_NumSubgroups * PAIRS; k += THREADS) tile[k] = 0u;
    barrier();
    EACH_ITEM slots[i] += rank_in_subgroup(slots[i]) * BINS;
    barrier();

    // A thread turns the counts of two digits into where those keys start.
    uint both = 0u, end = THREAD < PAIRS ? gl_NumSubgroups * PAIRS : 0u, first;
    for (uint k = THREAD; k < end; k += PAIRS) both += tile[k];
    scan_threads((both & 0xffffu) + (both >> 16), first);
    uint second = first + (both & 0xffffu), starts = first | second << 16;
    for (uint k = THREAD; k < end; k += PAIRS) {
        uint met = tile[k];
        tile[k] = starts;
        starts += met;
    }
    if (THREAD < PAIRS) distances[2u * THREAD] -= first, distances[2u * THREAD + 1u] -= second;
    barrier();
    EACH_ITEM {
        uint digit = slots[i] % BINS;
        slots[i] = slots[i] / BINS + (COUNTERS(digit) >> HALF(digit) & 0xffffu);
    }
}
