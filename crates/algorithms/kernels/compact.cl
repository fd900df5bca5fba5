// Writes the elements that a mask keeps, or their positions, in order.
//
// variant: compact_gpu_32 -DBITS=32 -DGROUP=256
// variant: compact_gpu_64 -DBITS=64 -DGROUP=256
// variant: compact_cpu_32 -DBITS=32 -DGROUP=1
// variant: compact_cpu_64 -DBITS=64 -DGROUP=1

#include "mask.h"

// Positions are followed by the number of live elements, which makes them the offsets of segments.
#define WRITES_POSITIONS SETTING(0)
#define BATCH 6

// Gaps keep the work-items of a tile that is all kept on different banks of local memory.
static uint padded(uint slot) { return slot + slot / 64 * 2; }

GROUP_OF(GROUP)
kernel void compact(LENGTH, global const uint *mask, global const ulong *kept, global const Word *input,
                    global Word *output, global ulong *output_count) {
    const Span span = span_of(LIVE, TILE);
    const uint item = get_local_id(0), group = get_group_id(0);
    ulong before = 0;
    for (uint i = item; i < group; i += GROUP) before += kept[i];
    before = GROUP_SUM(before);
    if (group == get_num_groups(0) - 1 && item == 0) {
        *output_count = before + kept[group];
        if (WRITES_POSITIONS) output[before + kept[group]] = LIVE;
    }
    if (kept[group] == 0) return;

#if GROUP == 1
    for (ulong start = span.start; start < span.end; start += 32)
        for (uint bits = mask[start / 32]; bits != 0; bits &= bits - 1) {
            const ulong position = start + ctz(bits);
            output[before++] = WRITES_POSITIONS ? position : input[position];
        }
#else
    // The work-items list the tile's kept positions, and then take those in stripes.
    local ushort list[TILE + TILE / 32];
    local uint listed;
    for (ulong start = span.start; start < span.end; start += TILE) {
        uint bits = start + 32 * item < span.end ? mask[start / 32 + item] : 0;
        uint slot = work_group_scan_exclusive_add(popcount(bits));
        for (; bits != 0; slot++) {
            const uint bit = 31 - clz(bits & -bits);
            list[padded(slot)] = 32 * item + bit;
            bits &= bits - 1;
        }
        if (item == GROUP - 1) listed = slot;
        barrier(CLK_LOCAL_MEM_FENCE);

        const int total = listed;
        global const Word *from = input + start;
        for (int first = item; first < total; first += BATCH * GROUP) {
            local const ushort *own = list + padded(first);
            global Word *to = output + before + first;
            Word value[BATCH];
            UNROLLED for (int i = 0; i < BATCH; i++) {
                const uint at = i * GROUP < total - first ? own[padded(i * GROUP)] : 0;
                value[i] = WRITES_POSITIONS ? start + at : from[at];
            }
            UNROLLED for (int i = 0; i < BATCH; i++)
                if (i * GROUP < total - first) to[i * GROUP] = value[i];
        }
        before += total;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
}
