// Starts Unified Runtime on the first Level Zero GPU. Any failure ends the process.

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unified-runtime/ur_api.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition);               \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

#define UR(call)                                                                                   \
    do {                                                                                           \
        ur_result_t result = call;                                                                 \
        if (result != UR_RESULT_SUCCESS) {                                                         \
            fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, result);             \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static ur_adapter_handle_t adapter;
static ur_device_handle_t device;

static void start(void) {
    ur_platform_handle_t platform;
    uint32_t adapters;
    UR(urLoaderInit(0, NULL));
    UR(urAdapterGet(0, NULL, &adapters));
    CHECK(adapters == 1);
    UR(urAdapterGet(1, &adapter, NULL));
    UR(urPlatformGet(adapter, 1, &platform, NULL));
    UR(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, NULL));
}

static void stop(void) {
    UR(urAdapterRelease(adapter));
    UR(urLoaderTearDown());
}
