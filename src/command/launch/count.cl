// Turns the count of an indirect launch into its groups, or into none and a fault.
//
// The count is read once, so what is compared is what is launched, whoever else writes it.
// `record` is a fault record: its site, its mode, and then the count and the maximum.
kernel void count_groups(const volatile global uint *count, global uint *groups,
                         volatile global uint *record, uint axes, uint mode, uint4 most,
                         uint4 group) {
    uint4 items = (uint4)(count[0], axes > 1 ? count[1] : 1, axes > 2 ? count[2] : 1, 1);
    bool exceeds = items.x > most.x || items.y > most.y || items.z > most.z;
    bool runs = !exceeds && items.x != 0 && items.y != 0 && items.z != 0;
    groups[0] = runs ? (items.x - 1) / group.x + 1 : 0;
    groups[1] = runs ? (items.y - 1) / group.y + 1 : 0;
    groups[2] = runs ? (items.z - 1) / group.z + 1 : 0;
    if (exceeds && atomic_cmpxchg(record, 0, UINT_MAX) == 0) {
        record[1] = mode;
        record[2] = axes;
        record[3] = items.x;
        record[4] = items.y;
        record[5] = items.z;
        record[6] = most.x;
        record[7] = most.y;
        record[8] = most.z;
    }
}
