// The kernel's side of a printf buffer. `printf_buffer.rs` describes it, and has the same numbers.
enum { TAKEN, CAPACITY, LOST, HAS_READER, SINK, SINK_DATA, FREED = 16, RING = 32 };

#ifdef __CUDACC__
#define ze_fence_for_host __threadfence_system

// Waits for the host to free the ring up to `needed`, however long that takes, unless the host
// says that nobody reads the ring.
LARGE_HELPER bool ze_wait_for_room(volatile u64* words, u64 needed) {
    u64 freed = words[FREED];
    while (freed < needed && words[HAS_READER]) {
        for (s64 start = clock64(); clock64() - start < 1 << 20;) {
#if __CUDA_ARCH__ >= 700
            __nanosleep(100000);
#endif
        }
        freed = words[FREED];
    }
    return freed >= needed;
}
#else
#define ze_fence_for_host() ze_fence_u32(0)
#define ze_wait_for_room(words, needed) (words[FREED] >= (needed))
#endif

// The first word of `record` is the number of those that follow. It returns what printf does.
LARGE_HELPER __attribute__((noinline)) u32 ze_print(ptr buffer, const u64* record) {
    volatile u64* words = (volatile u64*)buffer;
    if (!words) return ~0u;
#ifndef __CUDACC__
    if (words[SINK]) {
        ((void (*)(u64, const u64*, u64))words[SINK])(words[SINK_DATA], record + 1, record[0]);
        return 0;
    }
#endif
    u64 size = record[0] + 1, capacity = words[CAPACITY];
    u64 start = ze_atomic_add_u64(size, 0, buffer + 8 * TAKEN, 0, 0), end = start + size;
    if (end > capacity && !ze_wait_for_room(words, end - capacity)) {
        ze_atomic_add_u64(1, 0, buffer + 8 * LOST, 0, 0);
        return ~0u;
    }
    for (u64 i = 1; i < size; i++) words[RING + (start + i) % capacity] = record[i];
    ze_fence_for_host();
    words[RING + start % capacity] = record[0];
    return 0;
}

#ifdef __CUDACC__
template <class... Words> HELPER u32 ze_print_ptr(ptr buffer, Words... each) {
    const u64 record[] = {(u64)each...};
    return ze_print(buffer, record);
}
#else
#define ze_print_ptr(buffer, ...) ze_print(buffer, (const u64[]){__VA_ARGS__})
#endif
