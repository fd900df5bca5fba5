"""dpctl, and so Intel's SYCL runtime, on the embedded driver. The argument is the path of kernels.spv."""

import ctypes
import pathlib
import sys

import dpctl
import dpctl.memory
import dpctl.program
import numpy
from numpy.testing import assert_array_equal

WORDS, GROUP = 4096, 64


def check(properties: tuple[str, ...], memory_type: type) -> None:
    queue = dpctl.SyclQueue("level_zero:gpu:0", property=properties)
    program = dpctl.program.create_program_from_spirv(queue, pathlib.Path(sys.argv[1]).read_bytes())
    add, reverse_groups = map(program.get_sycl_kernel, ["add", "reverse_groups"])
    words = numpy.arange(WORDS, dtype=numpy.uint32)
    data = memory_type(words.nbytes, queue=queue)

    data.memset(1)
    assert_array_equal(data.copy_to_host(), 1)

    uploaded = queue.memcpy_async(data, words, words.nbytes)
    tile = dpctl.LocalAccessor("u4", (GROUP,))
    turned = queue.submit_async(reverse_groups, [data, tile], [WORDS], [GROUP], [uploaded])
    added = queue.submit_async(add, [data, ctypes.c_uint(1000)], [WORDS], None, [turned])
    added.wait()
    assert added.execution_status == dpctl.event_status_type.complete
    assert_array_equal(data.copy_to_host().view(numpy.uint32), (words ^ (GROUP - 1)) + 1000)

    if "enable_profiling" in properties:
        first, second = ((e.profiling_info_start, e.profiling_info_end) for e in (turned, added))
        assert 0 < first[0] < first[1] <= second[0] < second[1], (first, second)
    queue.submit_barrier([added]).wait()
    queue.wait()


for properties in [(), ("in_order",), ("in_order", "enable_profiling")]:
    for kind in ["Device", "Host", "Shared"]:
        check(properties, getattr(dpctl.memory, f"MemoryUSM{kind}"))
name = dpctl.SyclDevice("level_zero:gpu:0").name
print(f"dpctl on {name}: queues, USM, copies, fills, kernels, events and profiling are right")
