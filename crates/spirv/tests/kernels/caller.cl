int scaled(int x, local int *scratch);

kernel void call(global int *values) {
    local int scratch[4];
    values[get_global_id(0)] = scaled(values[get_global_id(0)], scratch) + 1;
}
