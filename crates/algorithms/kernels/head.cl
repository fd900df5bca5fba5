// Copies the first of some counted elements to a buffer of `wanted`, and fills that up with zeros.
//
// variant: head

#include "common.h"

#define IS_WIDE SETTING(0)

kernel void head(LENGTH, ulong wanted, global const void *input, global void *output) {
    const ulong i = get_global_id(0);
    if (i < wanted) store_word(IS_WIDE, output, i, i < LIVE ? load_word(IS_WIDE, input, i) : 0);
}
