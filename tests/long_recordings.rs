//! What making, changing, drawing and replaying a recording allocates for each of its steps must not
//! grow with their number. The count is the whole process's, so this is a program with one test.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_ze::testing::{self, TestDriver};
use async_ze::{Buffer, CommandBuffer, Device, In, InOut, Kernel, Queue, Recorder};
use futures::executor::block_on;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it leaves everything to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Records the commands for one row.
type Round<'a> = &'a dyn Fn(&mut Recorder, usize);

struct Table {
    devices: Vec<Device>,
    queue: Queue,
    mix: Kernel<(u32, In<u32>, InOut<u32>)>,
    rows: Buffer<u32>,
    /// One element for each reader.
    results: Buffer<u32>,
}

fn at(buffer: &Buffer<u32>, index: usize) -> Buffer<u32> {
    buffer.slice(index..=index).unwrap()
}

fn finish(recorder: Recorder) -> CommandBuffer {
    block_on(recorder.into_future()).unwrap()
}

impl Table {
    fn record(&self, rounds: &[Round<'_>]) -> Recorder {
        let mut recorder = self.devices[0].record();
        for round in rounds {
            (0..self.rows.len()).for_each(|row| round(&mut recorder, row));
        }
        recorder
    }

    fn write(&self, recorder: &mut Recorder, row: usize) {
        recorder.fill(&at(&self.rows, row), 1);
    }

    fn read(&self, recorder: &mut Recorder, row: usize, end: usize) {
        let rows = self.rows.slice(..end).unwrap();
        recorder.launch(&self.mix, 1, (1, &rows, &at(&self.results, row)));
    }

    fn rows_then_readers(&self, readers_device: usize) -> CommandBuffer {
        finish(self.record(&[&|to, row| self.write(to, row), &|to, row| {
            self.read(to.on(&self.devices[readers_device]), row, self.rows.len())
        }]))
    }

    fn by_turns(&self, end: impl Fn(usize) -> usize) -> CommandBuffer {
        finish(self.record(&[&|to, row| {
            self.write(to, row);
            self.read(to, row, end(row));
        }]))
    }

    fn nested(&self) -> CommandBuffer {
        let inner = finish(self.record(&[&|to, row| self.write(to, row)]));
        let mut outer = self.devices[0].record();
        let first = outer.replay(&inner);
        outer.after(&first).replay(&inner);
        finish(outer)
    }

    /// Each step is refused first, for a grid that its buffer is too short for.
    fn updated(&self) -> CommandBuffer {
        let (first, mut recorder) = (at(&self.results, 0), self.devices[0].record());
        let steps: Vec<_> = (0..self.rows.len())
            .map(|_| recorder.launch(&self.mix, 1, (1, &self.rows, &first)))
            .collect();
        let mut recorded = finish(recorder);
        for step in &steps {
            recorded = recorded.with_grid(step, 2);
        }
        for step in &steps {
            let new = block_on(self.devices[0].alloc(2)).unwrap();
            recorded = recorded.with(step, (1, &self.rows, &new));
        }
        recorded
    }
}

#[test]
fn a_recording_allocates_no_more_for_each_step_when_it_is_longer() {
    type Shape = fn(&Table) -> CommandBuffer;
    let shapes: [(&str, Shape); 7] = [
        ("a row, then the table", |table| {
            table.by_turns(|_| table.rows.len())
        }),
        ("a row, then the rows so far", |table| {
            table.by_turns(|row| row + 1)
        }),
        ("all rows, then readers", |table| table.rows_then_readers(0)),
        ("readers on another device", |table| {
            table.rows_then_readers(1)
        }),
        ("spread over devices", |table| {
            let devices: Vec<_> = table.devices.iter().collect();
            block_on(table.by_turns(|row| row + 1).remap(&devices)).unwrap()
        }),
        ("a recording after a recording", Table::nested),
        ("a new buffer for every step", Table::updated),
    ];
    let driver = TestDriver::builder().devices(2).dry_run().build().unwrap();
    let devices = testing::platform(&driver).unwrap().devices().unwrap();
    let module = block_on(devices[0].module(include_bytes!("runtime/kernels/basic.spv"))).unwrap();
    // SAFETY: this driver runs nothing.
    let mix = unsafe { module.kernel("mix") }.unwrap();
    let mix = mix.only_if(|launch| launch.end() <= launch.len(2));
    let bytes_per_row = |shape: Shape, len: usize| {
        let table = Table {
            devices: devices.clone(),
            queue: devices[0].queue().unwrap(),
            mix: mix.clone(),
            rows: block_on(devices[0].alloc(len)).unwrap(),
            results: block_on(devices[0].alloc(len)).unwrap(),
        };
        let before = ALLOCATED.load(Relaxed);
        let recorded = shape(&table);
        table.queue.replay(&recorded).wait().unwrap();
        drop(recorded.to_dot());
        (ALLOCATED.load(Relaxed) - before) / len
    };
    let costs = shapes.map(|(name, shape)| {
        let [_warm, short, long] = [128, 256, 2_048].map(|len| bytes_per_row(shape, len));
        (name, short, long)
    });
    let is_flat = costs.iter().all(|(_, short, long)| 2 * long <= 3 * short);
    assert!(is_flat, "bytes for each of 256 and 2,048 rows: {costs:?}");
}
