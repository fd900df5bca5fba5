//! CubeCL's own tests of a runtime, on the device that `ASYNC_ZE_DEVICE` selects.
#![cfg(test)]

type TestRuntime = async_ze_cubecl::ZeRuntime;

mod suites {
    use half::f16;

    use super::TestRuntime;

    cubecl_core::testgen_all!(f32: [f16, f32, f64], i32: [i8, i16, i32, i64], u32: [u8, u16, u32, u64]);
    cubecl_std::testgen!();
}

mod captures {
    use cubecl_core::runtime_tests::capture_status;

    #[test]
    fn a_capture_is_seen_by_every_client_of_its_stream() {
        capture_status::a_capture_is_seen_by_every_client_of_its_stream::<crate::TestRuntime>();
    }

    #[test]
    fn a_prepared_capture_ends_at_stop_capture() {
        capture_status::a_prepared_capture_ends_at_stop_capture::<crate::TestRuntime>();
    }
}
