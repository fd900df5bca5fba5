global int calls = 100;

int scaled(int x, local int *scratch) {
    atomic_inc(&calls);
    scratch[get_local_id(0)] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    return 10 * scratch[get_local_size(0) - 1 - get_local_id(0)];
}
