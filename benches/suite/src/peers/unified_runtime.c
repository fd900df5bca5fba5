// Unified Runtime's side of the contests, against its own header. scripts/bench builds this as a
// shared library, so that the suite also runs where Unified Runtime is absent.

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unified-runtime/ur_api.h>

#define CHECK(call)                                             \
    do {                                                        \
        ur_result_t result = call;                              \
        if (result != UR_RESULT_SUCCESS) {                      \
            fprintf(stderr, "%s: error %d\n", #call, result);   \
            abort();                                            \
        }                                                       \
    } while (0)

static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_kernel_handle_t tiny;
static const size_t one = 1;

// The bytes of each buffer of a lane.
enum { BYTES = 4096 };

// An in-order queue with buffers of its own.
struct lane {
    ur_queue_handle_t queue;
    uint32_t term;
    ur_exp_kernel_arg_properties_t arguments[3];
    // The event of the last command that was started, until it is waited for.
    ur_event_handle_t last;
    // A second queue, once a hop has needed it.
    ur_queue_handle_t other;
    // Keeps two threads' lanes out of one cache line.
    char padding[128];
};

void peer_open(const void *spirv, size_t size) {
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_program_handle_t program;
    CHECK(urLoaderInit(0, NULL));
    CHECK(urAdapterGet(1, &adapter, NULL));
    CHECK(urPlatformGet(adapter, 1, &platform, NULL));
    CHECK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    CHECK(urContextCreate(1, &device, NULL, &context));
    CHECK(urProgramCreateWithIL(context, spirv, size, NULL, &program));
    CHECK(urProgramBuild(context, program, NULL));
    CHECK(urKernelCreate(program, "tiny", &tiny));
}

static ur_queue_handle_t new_queue(void) {
    ur_queue_handle_t queue;
    ur_queue_properties_t in_order = {.stype = UR_STRUCTURE_TYPE_QUEUE_PROPERTIES};
    CHECK(urQueueCreate(context, device, &in_order, &queue));
    return queue;
}

struct lane *peer_lane(void) {
    struct lane *lane = calloc(1, sizeof *lane);
    lane->queue = new_queue();
    for (uint32_t index = 0; index < 3; index++) {
        ur_exp_kernel_arg_properties_t *argument = &lane->arguments[index];
        argument->stype = UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES;
        argument->index = index;
        if (index == 0) {
            argument->type = UR_EXP_KERNEL_ARG_TYPE_VALUE;
            argument->size = sizeof lane->term;
            argument->value.value = &lane->term;
        } else {
            void *words;
            CHECK(urUSMDeviceAlloc(context, device, NULL, NULL, BYTES, &words));
            argument->type = UR_EXP_KERNEL_ARG_TYPE_POINTER;
            argument->size = sizeof words;
            argument->value.pointer = words;
        }
    }
    return lane;
}

// Makes `count` launches, each with an event, and waits for the last of every `run` of them.
void peer_launch(struct lane *lane, uint32_t count, uint32_t run) {
    for (uint32_t done = 0; done < count; done += run) {
        for (lane->term = done; lane->term < done + run; lane->term++) {
            ur_event_handle_t event;
            CHECK(urEnqueueKernelLaunchWithArgsExp(lane->queue, tiny, 1, NULL, &one, &one, 3,
                                                   lane->arguments, NULL, 0, NULL, &event));
            if (lane->term + 1 == done + run) CHECK(urEventWait(1, &event));
            CHECK(urEventRelease(event));
        }
    }
}

ur_exp_command_buffer_handle_t peer_record(struct lane *lane, uint32_t steps) {
    ur_exp_command_buffer_desc_t chain = {.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
                                          .isInOrder = true};
    ur_exp_command_buffer_handle_t buffer;
    const size_t offset = 0;
    CHECK(urCommandBufferCreateExp(context, device, &chain, &buffer));
    for (lane->term = 0; lane->term < steps; lane->term++)
        CHECK(urCommandBufferAppendKernelLaunchWithArgsExp(buffer, tiny, 1, &offset, &one, &one, 3,
                                                           lane->arguments, 0, NULL, 0, NULL, 0,
                                                           NULL, NULL, NULL, NULL));
    CHECK(urCommandBufferFinalizeExp(buffer));
    return buffer;
}

// Replays `count` times, and waits for each.
void peer_replay(struct lane *lane, ur_exp_command_buffer_handle_t buffer, uint32_t count) {
    while (count--) {
        ur_event_handle_t event;
        CHECK(urEnqueueCommandBufferExp(lane->queue, buffer, 0, NULL, &event));
        CHECK(urEventWait(1, &event));
        CHECK(urEventRelease(event));
    }
}

// The functions below start a command with an event, which `peer_wait` waits for if it is the last.

static void keep(struct lane *lane, ur_event_handle_t event) {
    if (lane->last) CHECK(urEventRelease(lane->last));
    lane->last = event;
}

static void launch_after(struct lane *lane, uint32_t term, ur_event_handle_t *awaited) {
    ur_event_handle_t event;
    lane->term = term;
    CHECK(urEnqueueKernelLaunchWithArgsExp(lane->queue, tiny, 1, NULL, &one, &one, 3,
                                           lane->arguments, NULL, awaited != NULL, awaited, &event));
    keep(lane, event);
}

void peer_start_launch(struct lane *lane, uint32_t term) { launch_after(lane, term, NULL); }

// Changes to the other queue, and launches there after the last command.
void peer_start_hop(struct lane *lane, uint32_t term) {
    ur_queue_handle_t next = lane->other ? lane->other : new_queue();
    lane->other = lane->queue;
    lane->queue = next;
    launch_after(lane, term, lane->last ? &lane->last : NULL);
}

void peer_start_replay(struct lane *lane, ur_exp_command_buffer_handle_t buffer) {
    ur_event_handle_t event;
    CHECK(urEnqueueCommandBufferExp(lane->queue, buffer, 0, NULL, &event));
    keep(lane, event);
}

static void copy(struct lane *lane, void *to, const void *from) {
    ur_event_handle_t event;
    CHECK(urEnqueueUSMMemcpy(lane->queue, false, to, from, BYTES, 0, NULL, &event));
    keep(lane, event);
}

// Uploads the kernel's input, launches it, and downloads its output.
void peer_start_round_trip(struct lane *lane, uint32_t term, const void *input, void *output) {
    copy(lane, (void *)lane->arguments[1].value.pointer, input);
    launch_after(lane, term, NULL);
    copy(lane, output, lane->arguments[2].value.pointer);
}

void peer_wait(struct lane *lane) {
    CHECK(urEventWait(1, &lane->last));
    keep(lane, NULL);
}
