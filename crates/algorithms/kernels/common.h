// What all kernels share: specialisation constants, lengths, spans and the order of keys.
//
// No kernel waits for another group. One that needs the results of others is a later launch.

#pragma once

#define UNROLLED _Pragma("unroll")
#define GROUP_OF(items) __attribute__((reqd_work_group_size(items, 1, 1)))

// A specialisation constant. The host sets each, and the driver's compiler folds it.
__attribute__((overloadable)) int __spirv_SpecConstant(int id, int fallback);
#define SETTING(id) __spirv_SpecConstant(id, 0)

// An element's bits.
#if BITS == 64
typedef ulong Word;
typedef long SignedWord;
#else
typedef uint Word;
typedef int SignedWord;
#endif
#define WORD_MAX (~(Word)0)

// `length.x` is the capacity of the buffers. If `length.y` is set, `count` says how much of it is in use.
#define LENGTH ulong2 length, global const ulong *count
#define LIVE (length.y ? min(length.x, *count) : length.x)

// A group's share of `n` elements is a span of whole tiles. Only the last spans can be short or empty.
typedef struct {
    ulong start, end;
} Span;

static Span span_at(ulong index, ulong n, uint tile) {
    const ulong round = get_num_groups(0) * tile, share = (n + round - 1) / round * tile;
    const ulong start = min(index * share, n);
    return (Span){start, min(start + share, n)};
}

static Span span_of(ulong n, uint tile) { return span_at(get_group_id(0), n, tile); }

// The first of two kernels that read the same elements takes the spans from the last. What the
// second reads first is then still in the cache.
static uint index_from_last(void) { return get_num_groups(0) - 1 - get_group_id(0); }

static uint tile_length(Span span, ulong start, uint tile) { return min(span.end - start, (ulong)tile); }

// A key is an element's bits, changed so that their unsigned order is the one that is wanted.
// The bits `x` are always flipped, and `y` in a negative element. A magnitude above `z` is a NaN
// that is to be passed over.
typedef ulong4 Order;

static Word flip_if_negative(Word bits, Order order) {
    return bits ^ ((Word)((SignedWord)bits >> (8 * sizeof(Word) - 1)) & (Word)order.y);
}

static Word key_of(Word bits, Order order) { return flip_if_negative(bits, order) ^ (Word)order.x; }

static Word bits_of(Word key, Order order) { return flip_if_negative(key ^ (Word)order.x, order); }

// Element `i` of 32 or 64 bits.
static ulong load_word(bool is_wide, global const void *from, ulong i) {
    return is_wide ? ((global const ulong *)from)[i] : ((global const uint *)from)[i];
}

static void store_word(bool is_wide, global void *to, ulong i, ulong word) {
    if (is_wide)
        ((global ulong *)to)[i] = word;
    else
        ((global uint *)to)[i] = word;
}

// The sum over the group. It may have one work-item, where GROUP says so.
#define GROUP_SUM(x) (GROUP == 1 ? (x) : work_group_reduce_add(x))
