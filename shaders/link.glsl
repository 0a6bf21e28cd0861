// A stretch of a segmented scan: whether it restarts, and its total since it last did.

struct Link { bool restarts; Acc total; };
#define NO_LINK Link(false, IDENTITY)

Link combine(Link a, Link b) {
    return Link(a.restarts || b.restarts, b.restarts ? b.total : combine(a.total, b.total));
}
