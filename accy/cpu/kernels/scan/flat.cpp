// Scans of one column, which start afresh at each edge.

#include "scan/chain.h"
#include "shared/run.h"

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    const Tile tile(edges, group, height);
    auto row_of = [=](Index place) { return REVERSE ? rows - 1 - place : place; };
    auto row_at = [&](Index place) { return access.load(row_of(place), 0); };
    auto fetch = [&](Index place) { access.prefetch(row_of(lesser(place + AHEAD, rows - 1)), 0); };
    Run<HAS_EDGES> run;

    Acc aggregate = identity();
    if (!MONOTONE) {
        aggregate = run.reduce(tile.tail, tile.end, row_at, fetch);
    } else if (tile.tail < tile.end) {
        // The aggregate must be the very value in which the tile's own scan ends.
        for (Index begin = tile.tail - (tile.tail - tile.begin) % RUN; begin < tile.end;
             begin += RUN) {
            if (HAS_EDGES) run.clear_heads();
            if (HAS_EDGES && begin < tile.tail) run.set_head(tile.tail - begin);
            auto own_row = [&](Index i) { return row_at(begin + i); };
            aggregate = combine(aggregate, run.total(lesser(tile.end - begin, RUN), own_row));
        }
    }
    wait_for_turn(turns, group);
    const Acc start = exchange(*reinterpret_cast<Acc*>(prefixes), tile, aggregate);
    end_turn(turns, group);

    // `carry` is the prefix before a run. `local` is the same, from the tile's own start.
    Acc carry = start, local = identity(), next_local = local;
    auto after_carry = [&](Acc own) {
        if (!MONOTONE || tile.has_head) return combine(carry, own);
        return combine(start, next_local = combine(local, own));
    };
    for (Index begin = tile.begin, edge = tile.edge; begin < tile.end; begin += RUN) {
        const Index count = lesser(tile.end - begin, RUN);
        if (HAS_EDGES) {
            run.clear_heads();
            for (Index head; edge <= segments && (head = edges[edge] - begin) < count; edge++) {
                run.set_head(head);
            }
        }
        auto own_row = [&](Index i) { return row_at(begin + i); };
        auto store = [&](Index i, Acc earlier, Acc later) {
            access.store(row_of(begin + i), 0, exclusive ? earlier : later);
        };
        carry = run.scan(count, carry, after_carry, own_row, store);
        local = next_local;
    }
}
