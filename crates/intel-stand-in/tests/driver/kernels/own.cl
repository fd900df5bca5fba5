kernel void add(uint k, global uint *x) { x[get_global_id(0)] += k; }

// It sets the first flag, and ends when the host has set the second.
kernel void spin(volatile global uint *flags) {
    flags[0] = 1;
    while (!flags[1]) {}
}

typedef struct Node { global struct Node *next; ulong value; } Node;

// Makes a list that starts at the last node and ends at the first.
kernel void chain(global Node *nodes) {
    size_t i = get_global_id(0);
    nodes[i].next = i ? nodes + i - 1 : 0;
    nodes[i].value = i + 1;
}

// The first node comes by value, so that its pointer is no argument of its own.
kernel void sum(Node head, global uint *out) {
    for (global Node *node = head.next; node; node = node->next) *out += node->value;
}

__attribute__((noinline)) uint id(void) { return get_global_id(0); }

kernel void ids(global uint *out) { out[get_local_id(0)] = id(); }

kernel void say(int number) { printf("the number is %d\n", number); }

static constant uint table[64] = {0x5eed0000, 7, [63] = 9};

kernel void look_up(global uint *x) { *x = table[*x]; }
