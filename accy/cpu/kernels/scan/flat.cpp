// Segmented scans of one column. The scan restarts at each edge.

#include "scan/chain.h"
#include "shared/run.h"

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    const Tile tile(edges, group, height);
    auto row_of = [=](Index place) { return REVERSE ? rows - 1 - place : place; };
    auto row_at = [&](Index place) { return access.load(row_of(place), 0); };
    Run<HAS_EDGES> run;

    Acc aggregate = run.reduce(tile.tail, tile.end, row_at, [&](Index place) {
        access.prefetch(row_of(lesser(place + AHEAD, rows - 1)), 0);
        access.prefetch_results(row_of(place), 0);
    });
    wait_for_turn(turns, group);
    Acc carry = exchange(*reinterpret_cast<Acc*>(prefixes), tile, aggregate);
    end_turn(turns, group);

    for (Index begin = tile.begin, edge = tile.edge; begin < tile.end; begin += RUN) {
        const Index count = lesser(tile.end - begin, RUN);
        if (HAS_EDGES) {
            run.clear_heads();
            for (Index head; edge <= segments && (head = edges[edge] - begin) < count; edge++) {
                run.set_head(head);
            }
        }
        auto store = [&](Index i, Acc earlier, Acc later) {
            access.store(row_of(begin + i), 0, exclusive ? earlier : later);
        };
        carry = run.scan(
            count, carry, [&](Index i) { return row_at(begin + i); }, store);
    }
}
