// How tiles pass a prefix along. Each reduces its rows, waits for its turn to update the one
// prefix that they share, and then scans its rows from the cache. So memory is read once.

#include "shared/edges.h"

struct Tile {
    Index begin, end;      // The tile's rows, counted in the scan's direction.
    Index edge, end_edge;  // The first edges at or after `begin`, and `end`.
    Index tail;            // The rows from here to `end` make the carry for the next tile.
    bool has_head;

    Tile(Edges edges, Index number, Index height) {
        begin = number * height, end = lesser(begin + height, edges.rows);
        edge = edges.search(begin);
        const Index next = end_edge = edges.search(end);
        bool is_closed = end == edges.rows || (next <= edges.segments && edges[next] == end);
        has_head = next > edge;
        tail = is_closed ? end : has_head ? clamp(edges[next - 1], begin, end) : begin;
    }
};

inline void wait_for_turn(const Index* turn, Index tile) {
    // With more threads than free cores, the earlier tile's thread may need this core.
    for (int polls = 0; __atomic_load_n(turn, __ATOMIC_ACQUIRE) != tile; polls++) {
        if (polls > 2000) yield_the_core();
    }
}

inline void end_turn(Index* turn, Index tile) {
    __atomic_store_n(turn, tile + 1, __ATOMIC_RELEASE);
}

// Returns the prefix before the tile, and replaces `shared` with the prefix after it.
inline Acc exchange(Acc& shared, const Tile& tile, Acc aggregate) {
    Acc prefix = tile.begin ? shared : identity();
    shared = tile.has_head ? aggregate : combine(prefix, aggregate);
    return prefix;
}
