// A reduction of lines that all have one length, by an operator that commutes. A line is cut into
// pieces, and a team of TEAM lanes takes TURNS of those. In each of a piece's STEPS, neighbouring
// lanes load neighbouring vectors. Shuffles then combine the lanes, as a team lies in one subgroup.

#include "shared/group.glsl"

const uint N = VECTOR_ITEMS, STRIDE = TEAM * N, PIECE = STEPS * STRIDE;

uint piece_of(uint turn) { return (GROUP * TURNS + turn) * (THREADS / TEAM) + THREAD / TEAM; }

void main() {
    if (GROUP >= groups) return;
    uint lane = THREAD % TEAM, pieces = IS_WHOLE != 0 ? 1u : ceil_div(line_length, PIECE);
    Acc totals[TURNS];
    UNROLL for (uint turn = 0u; turn < TURNS; turn++) {
        // Past an end, this loads the last piece or vector again: a GPU waits for each load that is
        // inside a branch.
        uint piece = min(piece_of(turn), lines * pieces - 1u), line = piece / pieces;
        uint begin = line * line_length + piece % pieces * PIECE;
        uint end = min(begin + PIECE, (line + 1u) * line_length);
        Acc cells[STEPS][N];
        UNROLL for (uint s = 0u; s < STEPS; s++) {
            load_patch(min(begin + s * STRIDE + lane * N, (end - 1u) / N * N), 0u, cells[s]);
        }
        totals[turn] = identity();
        UNROLL for (uint i = 0u; i < STEPS * N; i++) {
            bool is_inside = begin + i / N * STRIDE + lane * N + i % N < end;
            totals[turn] = combine(totals[turn], is_inside ? cells[i / N][i % N] : identity());
        }
    }
    UNROLL for (uint reach = 1u; reach < TEAM; reach *= 2u) {
        UNROLL for (uint turn = 0u; turn < TURNS; turn++) {
            totals[turn] = combine(totals[turn], shuffle(totals[turn], LANE ^ reach));
        }
    }
    UNROLL for (uint turn = 0u; turn < TURNS; turn++) {
        if (lane == 0u && piece_of(turn) < lines * pieces) {
            store(piece_of(turn), 0u, totals[turn], combined);
        }
    }
}
