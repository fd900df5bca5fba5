// The operation of a reduction or a scan. A maximum is the least key of a descending order.

#pragma once
#include "common.h"

enum { ADD, ADD_FLOATS, LEAST, FIRST_LEAST };
#define OPERATION SETTING(0)

// A scan takes its carries from `reduce`, so both have these tiles. An odd number of elements for
// each work-item spreads a transposition over the banks of local memory.
#define ITEMS 15
#define TILE (256 * ITEMS)

// A device without doubles loses each kernel that mentions one, so they have variants of their own.
#if BITS == 32
#define AS_FLOAT as_float
#define AS_WORD as_uint
#elif defined DOUBLES
#define AS_FLOAT as_double
#define AS_WORD as_ulong
#else
#define AS_FLOAT
#define AS_WORD
#endif

static Word identity(void) { return OPERATION >= LEAST ? WORD_MAX : 0; }

// An element as an operand.
static Word operand(Word bits, Order order) {
    if (OPERATION < LEAST) return bits;
    return (bits & WORD_MAX >> 1) > (Word)order.z ? WORD_MAX : key_of(bits, order);
}

// A result as an element.
static Word element(Word result, Order order) { return OPERATION < LEAST ? result : bits_of(result, order); }

static Word combine(Word a, Word b) {
    if (OPERATION == ADD_FLOATS) return AS_WORD(AS_FLOAT(a) + AS_FLOAT(b));
    return OPERATION == ADD ? a + b : min(a, b);
}

// The result of a collective function such as `work_group_reduce`, with the operation.
#define COLLECTIVE(function, x)                                       \
    (OPERATION == ADD_FLOATS ? AS_WORD(function##_add(AS_FLOAT(x))) \
     : OPERATION == ADD      ? function##_add(x)                    \
                             : function##_min(x))
