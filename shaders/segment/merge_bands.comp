// Merge path's tiles for wide rows, with the accumulators in registers. A team of TEAM lanes lies
// across a band of columns, with a vector for each lane, and walks down its share of the tile's
// rows. The team stores each segment that lies within that share. Only the aggregate of the rows
// after its last segment's end, which it leaves open, passes through shared memory. The tile writes
// `first_parts`, `carries` and `tile_heads` as merge_columns.comp does, for the same later stages.

#include "segment/merge_tile.glsl"

const uint N = VECTOR_ITEMS, TEAMS = THREADS / TEAM, NONE = ~0u;
#define EACH_CELL UNROLL for (uint k = 0u; k < N; k++)

shared uint ended_by[TILE_ITEMS];  // For each row, the segment whose last row it is.
shared Acc left_open[N][THREADS];
shared bool has_ended[TEAMS];

Tile tile;
uint tile_index, own_column;

bool has_rows(uint s) { return offset_at(s + 1u) > max(offset_at(s), tile.first_row); }

// Puts before `totals` what the teams before `later` leave open, back to the last one in which a
// segment ends.
void add_open_before(uint later, inout Acc totals[N]) {
    while (later-- > 0u) {
        EACH_CELL totals[k] = combine(left_open[k][later * TEAM + THREAD % TEAM], totals[k]);
        if (has_ended[later]) break;
    }
}

void finish(uint s, Acc totals[N]) {
    if (s != tile.first_segment) store_patch(s, own_column, totals, length_of(s));
    else EACH_CELL first_parts[tile_index * width + own_column + k] = totals[k];
}

void main() {
    if (GROUP >= groups) return;
    uint across = ceil_div(width, TEAM * N);
    tile_index = GROUP / across;
    tile = read_tile(tile_index);
    uint origin = tile.first_row;
    for (uint place = THREAD; place < TILE_ITEMS; place += THREADS) ended_by[place] = NONE;
    barrier();
    for (uint s = tile.first_segment + THREAD; s < tile.end_segment; s += THREADS) {
        if (has_rows(s)) ended_by[offset_at(s + 1u) - 1u - origin] = s;
    }
    barrier();

    uint team = THREAD / TEAM, share = ceil_div(tile.end_row - origin, TEAMS);
    own_column = (GROUP % across * TEAM + THREAD % TEAM) * N;
    uint begin = origin + team * share;
    uint end = own_column < width ? min(begin + share, tile.end_row) : 0u;
    uint first_ended = NONE;  // The first segment to end, which may have begun earlier.
    Acc nothing[N];
    EACH_CELL nothing[k] = identity();
    Acc first_part[N] = nothing, open[N] = nothing;
    for (uint row = begin; row < end; row += BATCH) {
        // Past the end, this loads the last row again: a GPU waits for each load that is inside a
        // branch.
        Acc batch[BATCH][N];
        UNROLL for (uint b = 0u; b < BATCH; b++) {
            load_patch(min(row + b, end - 1u), own_column, batch[b]);
        }
        UNROLL for (uint b = 0u; b < BATCH; b++) {
            bool is_inside = row + b < end;
            EACH_CELL open[k] = combine(open[k], is_inside ? batch[b][k] : identity());
            uint ended = ended_by[min(row + b, end - 1u) - origin];
            if (!is_inside || ended == NONE) continue;
            if (first_ended == NONE) first_ended = ended, first_part = open;
            else store_patch(ended, own_column, open, length_of(ended));
            open = nothing;
        }
    }
    EACH_CELL left_open[k][THREAD] = open[k];
    if (THREAD % TEAM == 0u) has_ended[team] = first_ended != NONE;
    barrier();

    if (own_column >= width) return;
    if (first_ended != NONE) {
        add_open_before(team, first_part);
        finish(first_ended, first_part);
    }
    if (team == 0u) {
        open = nothing;
        add_open_before(TEAMS, open);
        EACH_CELL carries[tile_index * width + own_column + k] = open[k];
        if (own_column == 0u) tile_heads[tile_index] = uint(tile.end_segment > tile.first_segment);
    }
    for (uint s = tile.first_segment + team; s < tile.end_segment; s += TEAMS) {
        if (!has_rows(s)) finish(s, nothing);
    }
}
