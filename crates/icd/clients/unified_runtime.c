// Unified Runtime, unmodified, on the embedded driver. The argument is the path of kernels.spv.

#include "unified_runtime.h"

enum { WORDS = 4096, BYTES = WORDS * sizeof(uint32_t), GROUP = 64 };
static const size_t GRID = WORDS;

static ur_context_handle_t context;
static ur_kernel_handle_t add, reverse_groups;

typedef struct {
    ur_exp_kernel_arg_properties_t each[2];
} Arguments;

static Arguments arguments(void *data, ur_exp_kernel_arg_type_t type, size_t size, void *value) {
    ur_structure_type_t tag = UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES;
    return (Arguments){{
        {tag, NULL, UR_EXP_KERNEL_ARG_TYPE_POINTER, 0, sizeof data, {.pointer = data}},
        {tag, NULL, type, 1, size, {.value = value}},
    }};
}

static Arguments adding(void *data, uint32_t *amount) {
    return arguments(data, UR_EXP_KERNEL_ARG_TYPE_VALUE, sizeof *amount, amount);
}

static ur_queue_handle_t new_queue(ur_queue_flags_t flags) {
    ur_queue_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags};
    ur_queue_handle_t queue;
    UR(urQueueCreate(context, device, &properties, &queue));
    return queue;
}

static void release(size_t count, ur_event_handle_t *events) {
    for (size_t at = 0; at < count; at++) UR(urEventRelease(events[at]));
}

// Every command waits for the one before it, and they alternate between the two queues.
static void copies_and_launches(ur_queue_handle_t a, ur_queue_handle_t b, uint32_t *data) {
    static uint32_t host[WORDS];
    uint32_t amount = 1000, pattern = 7;
    size_t group = GROUP, half = WORDS / 2;
    ur_event_handle_t done[4];
    for (uint32_t at = 0; at < WORDS; at++) host[at] = at;
    Arguments tile = arguments(data, UR_EXP_KERNEL_ARG_TYPE_LOCAL, GROUP * sizeof *data, NULL);

    UR(urEnqueueUSMMemcpy(a, false, data, host, BYTES, 0, NULL, &done[0]));
    UR(urEnqueueKernelLaunchWithArgsExp(b, reverse_groups, 1, NULL, &GRID, &group, 2, tile.each,
                                        NULL, 1, &done[0], &done[1]));
    UR(urEnqueueKernelLaunchWithArgsExp(a, add, 1, &half, &half, NULL, 2,
                                        adding(data, &amount).each, NULL, 1, &done[1], &done[2]));
    UR(urEnqueueUSMFill(b, data, sizeof pattern, &pattern, 8 * sizeof pattern, 1, &done[2], &done[3]));
    UR(urEnqueueUSMMemcpy(a, true, host, data, BYTES, 1, &done[3], NULL));
    for (uint32_t at = 0; at < WORDS; at++)
        CHECK(host[at] == (at < 8 ? 7 : (at ^ (GROUP - 1)) + (at < half ? 0 : 1000)));

    uint32_t column[4];
    UR(urEnqueueUSMMemcpy2D(a, true, column, 4, data + 8, 4 * GROUP, 4, 4, 0, NULL, NULL));
    for (int row = 0; row < 4; row++) CHECK(column[row] == host[8 + row * GROUP]);
    release(4, done);
}

static void profiling(uint32_t *data) {
    ur_queue_handle_t queue = new_queue(UR_QUEUE_FLAG_PROFILING_ENABLE);
    uint32_t amount = 1;
    ur_event_handle_t done[2];
    uint64_t start[2], end[2];
    for (int at = 0; at < 2; at++)
        UR(urEnqueueKernelLaunchWithArgsExp(queue, add, 1, NULL, &GRID, NULL, 2,
                                            adding(data, &amount).each, NULL, 0, NULL, &done[at]));
    UR(urEventWait(2, done));
    for (int at = 0; at < 2; at++) {
        UR(urEventGetProfilingInfo(done[at], UR_PROFILING_INFO_COMMAND_START, 8, &start[at], NULL));
        UR(urEventGetProfilingInfo(done[at], UR_PROFILING_INFO_COMMAND_END, 8, &end[at], NULL));
    }
    CHECK(0 < start[0] && start[0] < end[0] && end[0] <= start[1] && start[1] < end[1]);
    release(2, done);
    UR(urQueueRelease(queue));
}

static void replay(ur_queue_handle_t queue, ur_exp_command_buffer_handle_t buffer, int times) {
    while (times--) UR(urEnqueueCommandBufferExp(queue, buffer, 0, NULL, NULL));
    UR(urQueueFinish(queue));
}

static void command_buffer(uint32_t *data, uint32_t *host, bool in_order, bool updatable) {
    ur_queue_handle_t queue = new_queue(0);
    ur_exp_command_buffer_desc_t desc = {UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, NULL, updatable, in_order};
    ur_exp_command_buffer_handle_t buffer;
    ur_exp_command_buffer_command_handle_t launch;
    ur_exp_command_buffer_sync_point_t added;
    uint32_t amount = 3, zero = 0;
    size_t group = GROUP;
    UR(urCommandBufferCreateExp(context, device, &desc, &buffer));
    UR(urCommandBufferAppendKernelLaunchWithArgsExp(
        buffer, add, 1, NULL, &GRID, &group, 2, adding(data, &amount).each, 0, NULL, 0, NULL, 0,
        NULL, &added, NULL, updatable ? &launch : NULL));
    UR(urCommandBufferAppendUSMMemcpyExp(buffer, host, data, BYTES, 1, &added, 0, NULL, NULL, NULL, NULL));
    UR(urCommandBufferFinalizeExp(buffer));

    UR(urEnqueueUSMFill(queue, data, sizeof zero, &zero, BYTES, 0, NULL, NULL));
    replay(queue, buffer, 4);
    CHECK(host[0] == 12 && host[WORDS - 1] == 12);
    if (updatable) {
        amount = 100;
        ur_exp_command_buffer_update_value_arg_desc_t value = {
            UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC,
            .argIndex = 1, .argSize = sizeof amount, .pNewValueArg = &amount};
        ur_exp_command_buffer_update_kernel_launch_desc_t update = {
            UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC,
            .hCommand = launch, .newWorkDim = 1, .numNewValueArgs = 1, .pNewValueArgList = &value};
        UR(urCommandBufferUpdateKernelLaunchExp(buffer, 1, &update));
        replay(queue, buffer, 2);
        CHECK(host[0] == 212 && host[WORDS - 1] == 212);
    }
    UR(urCommandBufferReleaseExp(buffer));
    UR(urQueueRelease(queue));
}

int main(int count, char **words) {
    static char spirv[1 << 16];
    FILE *file = count == 2 ? fopen(words[1], "rb") : NULL;
    CHECK(file);
    size_t size = fread(spirv, 1, sizeof spirv, file);
    fclose(file);

    ur_program_handle_t program;
    start();
    UR(urContextCreate(1, &device, NULL, &context));
    UR(urProgramCreateWithIL(context, spirv, size, NULL, &program));
    UR(urProgramBuild(context, program, ""));
    UR(urKernelCreate(program, "add", &add));
    UR(urKernelCreate(program, "reverse_groups", &reverse_groups));

    void *memory[3];
    UR(urUSMDeviceAlloc(context, device, NULL, NULL, BYTES, &memory[0]));
    UR(urUSMHostAlloc(context, NULL, NULL, BYTES, &memory[1]));
    UR(urUSMSharedAlloc(context, device, NULL, NULL, BYTES, &memory[2]));
    ur_queue_handle_t ordered = new_queue(0);
    ur_queue_handle_t unordered = new_queue(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (int kind = 0; kind < 3; kind++) {
        copies_and_launches(ordered, ordered, memory[kind]);
        copies_and_launches(ordered, unordered, memory[kind]);
    }
    profiling(memory[0]);
    command_buffer(memory[0], memory[1], true, false);
    command_buffer(memory[0], memory[1], false, false);
    ur_device_command_buffer_update_capability_flags_t updates;
    UR(urDeviceGetInfo(device, UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP, sizeof updates, &updates, NULL));
    // Of the driver's personalities, only an Arc cannot change arguments.
    const char *personality = getenv("ASYNC_ZE_PERSONALITY");
    bool updatable = updates & UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS;
    CHECK(updatable || personality);
    command_buffer(memory[0], memory[1], true, updatable);

    UR(urQueueRelease(ordered));
    UR(urQueueRelease(unordered));
    for (int kind = 0; kind < 3; kind++) UR(urUSMFree(context, memory[kind]));
    UR(urKernelRelease(add));
    UR(urKernelRelease(reverse_groups));
    UR(urProgramRelease(program));
    UR(urContextRelease(context));
    stop();
    puts("Unified Runtime: queues, USM, copies, fills, kernels, events, profiling and command buffers are right");
}
