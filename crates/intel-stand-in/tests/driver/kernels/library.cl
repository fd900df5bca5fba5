global uint stride = 10;
global uint calls;

uint next(uint value) {
    static global uint hidden = 100;
    atomic_inc(&calls);
    return value + stride + atomic_inc(&hidden);
}
