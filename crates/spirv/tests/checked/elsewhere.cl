// What refused.cl imports.

int elsewhere(int x) { return x + 1; }
