// Kernels that can't be checked, and one that can.
// flags: -w

kernel void fine(global int *out) { out[0] = 1; }

kernel void from_integer(ulong address) { *(global int *)address = 1; }

kernel void rounded(global int *out) { *(global int *)((ulong)out & ~15ul) = 1; }

global int *global kept;
kernel void keeps(global int *out) { kept = out; }

kernel void stored(global int *global *table) { table[0][0] = 1; }

typedef struct { global int *data; } Holder;
kernel void in_a_struct(Holder holder) { holder.data[0] = 1; }

kernel void in_local_memory(global int *out) {
    global int *local slot;
    slot = out;
    barrier(CLK_LOCAL_MEM_FENCE);
    slot[0] = 1;
}

kernel void in_a_union(ulong by, global int *out) {
    union { global int *pointer; ulong number; } both = {out};
    both.number += by;
    *both.pointer = 1;
}

kernel void beside_an_array(int i, global int *out) {
    struct { int numbers[2]; global int *pointer; } both = {{0, 0}, out};
    both.numbers[i] = 1;
    *both.pointer = 1;
}

static int *own_variable(void) {
    int variable = 1;
    int *pointer = &variable;
    return pointer;
}
kernel void outlives(global int *out) { out[0] = *own_variable(); }

int elsewhere(int);
kernel void imports(global int *out) { out[0] = elsewhere(1); }

kernel void prints_a_buffer(constant char *text) { printf("%s\n", text); }

constant char endless[2] = {'a', 'b'};
kernel void prints_without_an_end(void) { printf("%s\n", endless); }

kernel void prints_a_number_as_text(ulong address) { printf("%s\n", address); }

kernel void prints_too_little(void) { printf("%d %d\n", 1); }
