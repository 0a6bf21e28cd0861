// A stretch of a segmented scan: whether it restarts, and its total since it last did.

struct Link {
    uint32 restarts;
    Acc total;
};

__device__ inline Link no_link() { return {0, identity()}; }

__device__ inline Link combine(Link a, Link b) {
    return {a.restarts | b.restarts, b.restarts ? b.total : combine(a.total, b.total)};
}

__device__ inline Link shuffle(Link link, uint32 from_lane) {
    return {shuffle(link.restarts, from_lane), shuffle(link.total, from_lane)};
}
