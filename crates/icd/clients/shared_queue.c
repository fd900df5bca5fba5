// Unified Runtime's half of tests/shared_queue.rs: a library that speaks in Level Zero handles.

#include "unified_runtime.h"

typedef struct {
    ur_native_handle_t device, context, list;
    void *memory;
} Shared;

static ur_context_handle_t context;
// The first queue is on the shared list, and the second on one of its own.
static ur_queue_handle_t queues[2];
static ur_event_handle_t events[4];
static size_t event_count;
static void *own_memory;

// Makes a context, a list and device memory, and lends their handles.
void lend(Shared *shared, size_t bytes) {
    int32_t is_immediate = 0;
    ur_queue_native_desc_t desc = {UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC, NULL, &is_immediate};
    start();
    UR(urContextCreate(1, &device, NULL, &context));
    UR(urQueueCreate(context, device, NULL, &queues[0]));
    UR(urQueueCreate(context, device, NULL, &queues[1]));
    UR(urUSMDeviceAlloc(context, device, NULL, NULL, bytes, &own_memory));
    UR(urDeviceGetNativeHandle(device, &shared->device));
    UR(urContextGetNativeHandle(context, &shared->context));
    UR(urQueueGetNativeHandle(queues[0], &desc, &shared->list));
    CHECK(is_immediate);
    shared->memory = own_memory;
}

// Works on somebody else's context and list, which stay theirs.
void borrow(const Shared *shared) {
    int32_t is_immediate = 1;
    ur_queue_native_desc_t desc = {UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC, NULL, &is_immediate};
    ur_queue_native_properties_t list = {UR_STRUCTURE_TYPE_QUEUE_NATIVE_PROPERTIES, &desc, false};
    ur_context_native_properties_t kept = {UR_STRUCTURE_TYPE_CONTEXT_NATIVE_PROPERTIES, NULL, false};
    start();
    UR(urContextCreateWithNativeHandle(shared->context, adapter, 1, &device, &kept, &context));
    UR(urQueueCreateWithNativeHandle(shared->list, context, device, &list, &queues[0]));
    UR(urQueueCreate(context, device, NULL, &queues[1]));
}

static ur_event_handle_t *borrow_event(ur_native_handle_t event) {
    ur_event_native_properties_t kept = {UR_STRUCTURE_TYPE_EVENT_NATIVE_PROPERTIES, NULL, false};
    UR(urEventCreateWithNativeHandle(event, context, &kept, &events[event_count]));
    return &events[event_count++];
}

// Fills on the shared list, once `after` is signalled.
void fill(void *to, uint32_t value, size_t bytes, ur_native_handle_t after) {
    UR(urEnqueueUSMFill(queues[0], to, sizeof value, &value, bytes, 1, borrow_event(after), NULL));
}

// Copies on the other list, once `after` is signalled, and lends the copy's event.
ur_native_handle_t copy(void *to, const void *from, size_t bytes, ur_native_handle_t after) {
    ur_event_handle_t *awaited = borrow_event(after), *done = &events[event_count++];
    ur_native_handle_t lent;
    UR(urEnqueueUSMMemcpy(queues[1], false, to, from, bytes, 1, awaited, done));
    UR(urEventGetNativeHandle(*done, &lent));
    return lent;
}

// Lets go of the events.
void finish(void) {
    for (int at = 0; at < 2; at++) UR(urQueueFinish(queues[at]));
    while (event_count) UR(urEventRelease(events[--event_count]));
}

// Lets go of the rest.
void leave(void) {
    for (int at = 0; at < 2; at++) UR(urQueueRelease(queues[at]));
    if (own_memory) UR(urUSMFree(context, own_memory));
    UR(urContextRelease(context));
    stop();
}
