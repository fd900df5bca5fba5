// A pass of a radix sort. A group sorts each tile of its span in local memory, so that it writes
// runs of neighbouring keys.
//
// variant: sort_gpu_32 -DBITS=32
// variant: sort_gpu_64 -DBITS=64

// Each work-item also looks after one digit.
#define GROUP 256
// The keys of a work-item.
#define MOST_ITEMS (24 * 32 / BITS)
#define ITEMS SETTING(1)
#define TILE (GROUP * ITEMS)
#define LANES 32
#define SUB_GROUPS (GROUP / LANES)

#include "radix.h"

// Counts a key of each lane. Returns how many of the sub-group's keys before it have its digit.
// The lanes of one digit find each other in `masks`, which is left as zeros.
static uint rank_in_sub_group(uint digit, local uint *seen, local uint *masks) {
    const uint lanes_before = (1u << get_sub_group_local_id()) - 1;
    atomic_or(&masks[digit], lanes_before + 1);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    const uint peers = masks[digit];
    const uint before = seen[digit], rank = before + popcount(peers & lanes_before);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    if (peers >> get_sub_group_local_id() == 1) {
        seen[digit] = rank + 1;
        masks[digit] = 0;
    }
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    return rank;
}

GROUP_OF(GROUP) __attribute__((intel_reqd_sub_group_size(LANES)))
kernel void distribute(DISTRIBUTE_PARAMETERS) {
    local uint seen[SUB_GROUPS][DIGITS], is_one_digit;
    local Word tile[GROUP * MOST_ITEMS];
    // What to add to a key's place in the sorted tile, by its digit.
    local ulong shifts[DIGITS];
    const ulong n = has_counts ? LIVE : min(LIVE, (ulong)TILE);
    const Span span = span_of(n, TILE);
    const uint item = get_local_id(0), lane = get_sub_group_local_id();
    const uint first = get_sub_group_id() * LANES * ITEMS + lane;
    local uint *own_seen = seen[get_sub_group_id()];
    // The tile is free while keys are ranked.
    local uint *own_masks = (local uint *)tile + get_sub_group_id() * DIGITS;
    if (span.start == span.end) return;

    // Where the next key of this work-item's digit goes.
    ulong next = 0;
    if (has_counts) {
        if (item == 0) is_one_digit = false;
        barrier(CLK_LOCAL_MEM_FENCE);
        const ulong2 found = occurrences(item, counts, sums);
        if (found.y == n) is_one_digit = true;
        next = work_group_scan_exclusive_add(found.y) + found.x;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_one_digit) return copy_span(span, keys, values, sorted_keys, sorted_values);
    }

    for (ulong start = span.start; start < span.end && shift < BITS;) {
        // The largest key fills up the tile, and stays behind all others.
        const int left = tile_length(span, start, TILE), left_to_load = left - first, left_to_store = left - item;
        global const Word *from = keys + start + first;
        const Word filler = bits_of(WORD_MAX, order);
        Word key[MOST_ITEMS];
        uint rank[MOST_ITEMS];
        UNROLLED for (int i = 0; i < ITEMS; i++) key[i] = i * LANES < left_to_load ? from[i * LANES] : filler;
        UNROLLED for (int i = 0; i < DIGITS; i += LANES) own_seen[lane + i] = 0;
        UNROLLED for (int i = 0; i < DIGITS; i += LANES) own_masks[lane + i] = 0;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED for (int i = 0; i < ITEMS; i++) {
            key[i] = key_of(key[i], order);
            rank[i] = rank_in_sub_group(digit_of(key[i], shift), own_seen, own_masks);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        // Each count becomes the place in the tile of the first of its keys.
        uint total = 0;
        UNROLLED for (int i = 0; i < SUB_GROUPS; i++) total += seen[i][item];
        uint place = work_group_scan_exclusive_add(total);
        // Whatever the counts say, the keys stay inside the buffer.
        total = min(place + total, (uint)left) - min(place, (uint)left);
        shifts[item] = has_counts ? min(next, n - total) - place : 0;
        next += total;
        UNROLLED for (int i = 0; i < SUB_GROUPS; i++) {
            const uint own = seen[i][item];
            seen[i][item] = place;
            place += own;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLLED for (int i = 0; i < ITEMS; i++) rank[i] += own_seen[digit_of(key[i], shift)];
        UNROLLED for (int i = 0; i < ITEMS; i++) tile[rank[i]] = key[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED for (int i = 0; i < ITEMS; i++) key[i] = tile[item + i * GROUP];
#define PLACE(i) (shifts[digit_of(key[i], shift)] + item + i * GROUP)
        if (left == TILE) {
            UNROLLED for (int i = 0; i < ITEMS; i++) sorted_keys[PLACE(i)] = bits_of(key[i], order);
        } else {
            UNROLLED for (int i = 0; i < ITEMS; i++)
                if (i * GROUP < left_to_store) sorted_keys[PLACE(i)] = bits_of(key[i], order);
        }

        // The values take the same way, a word at a time.
        for (int word = 0; word < VALUE_WORDS; word++) {
            global const uint *from = values + (start + first) * VALUE_WORDS + word;
            local uint *words = (local uint *)tile;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint value[MOST_ITEMS];
            UNROLLED for (int i = 0; i < ITEMS; i++) value[i] = i * LANES < left_to_load ? from[i * LANES * VALUE_WORDS] : 0;
            UNROLLED for (int i = 0; i < ITEMS; i++) words[rank[i]] = value[i];
            barrier(CLK_LOCAL_MEM_FENCE);
            UNROLLED for (int i = 0; i < ITEMS; i++)
                if (i * GROUP < left_to_store) sorted_values[PLACE(i) * VALUE_WORDS + word] = words[item + i * GROUP];
        }

        if (has_counts)
            start += TILE;
        else
            shift += 8;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}
