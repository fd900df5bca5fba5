// One kernel that can't be checked, which shares a variable with one that can.
global uint total;

kernel void add_from(ulong address) { total += *(global uint *)address; }

kernel void add_item(ulong index, global const uint *items) { total += items[index]; }

kernel void store(ulong index, global uint *items) { items[index] = 1; }
