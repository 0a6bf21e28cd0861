// A reduction of lines that all have one length, by an operator that commutes. A line is cut into
// pieces, and a team of TEAM lanes takes TURNS of those. In each of a piece's STEPS, neighbouring
// lanes load neighbouring vectors. Shuffles then combine the lanes.

#include "shared/group.cuh"

constexpr uint32 N = VECTOR_ITEMS, STRIDE = TEAM * N, PIECE = STEPS * STRIDE;

KERNEL {
    if (block_index() >= groups) return;
    Access access = ACCESS;
    const uint32 lane = threadIdx.x % TEAM, pieces = IS_WHOLE ? 1 : ceil_div(line_length, PIECE);
    auto piece_of = [](int turn) {
        return (block_index() * TURNS + turn) * (THREADS / TEAM) + threadIdx.x / TEAM;
    };
    uint32 firsts[TURNS], ends[TURNS];
    Acc totals[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        // Past the end, a team takes the last piece again, so no branch stands between the loads.
        const uint32 piece = lesser(piece_of(turn), lines * pieces - 1), line = piece / pieces;
        const uint32 begin = line * line_length + piece % pieces * PIECE;
        firsts[turn] = begin + lane * N;
        ends[turn] = lesser(begin + PIECE, (line + 1) * line_length);
        totals[turn] = identity();
    }

    // The lines' length is a multiple of N, unless there is only one line. Both branches combine in
    // the same order, so alignment does not change the result's bits.
    if (access.load_patch_is_aligned() && ends[TURNS - 1] % N == 0) {
#pragma unroll
        for (int i = 0; i < TURNS * STEPS; i++) {
            const uint32 turn = i / STEPS, at = firsts[turn] + i % STEPS * STRIDE;
            Acc cells[N], total = totals[turn];
            access.load_patch(lesser(at, ends[turn] - N), 0, cells);
#pragma unroll
            for (int k = 0; k < N; k++) total = combine(total, cells[k]);
            if (at < ends[turn]) totals[turn] = total;
        }
    } else {
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
#pragma unroll(TURNS > 1 ? 1 : 4)
            for (uint32 i = 0; i < STEPS * N; i++) {
                const uint32 at = firsts[turn] + i / N * STRIDE + i % N;
                const Acc cell = access.load(lesser(at, ends[turn] - 1), 0);
                if (at < ends[turn]) totals[turn] = combine(totals[turn], cell);
            }
        }
    }

#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        const Acc total = scan_lanes<TEAM>(totals[turn]);
        if (lane == TEAM - 1 && piece_of(turn) < lines * pieces) {
            access.store(piece_of(turn), 0, total, combined);
        }
    }
}
