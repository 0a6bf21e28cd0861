// A segmented scan is a plain scan of these pairs, so this has group.glsl scan them. A pair stands
// for some neighbouring rows: whether a segment starts among them, and their aggregate since then.

struct Segmented { bool has_head; Acc aggregate; };
#define SEGMENTED
#define Item Segmented
#define ITEM_IDENTITY Segmented(false, identity())

Segmented combine(Segmented a, Segmented b) {
    Acc aggregate = b.has_head ? b.aggregate : combine(a.aggregate, b.aggregate);
    return Segmented(a.has_head || b.has_head, aggregate);
}

#include "shared/group.glsl"
