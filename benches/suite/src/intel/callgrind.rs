//! Counts the instructions of a process that runs under callgrind.

/// What the process runs under. Each dump is a numbered file in its working directory.
pub const COMMAND: &str = "valgrind --quiet --tool=callgrind --callgrind-out-file=dump";

const DUMP: u64 = 0x4354_0000;
const ZERO: u64 = 0x4354_0001;

#[derive(Default)]
pub struct Callgrind {
    dumps: usize,
}

impl Callgrind {
    /// The instructions of all threads during `work`. Timers add some as time passes, so this is the
    /// least of four turns. That turn's profile becomes the file `name`.
    pub fn least(&mut self, name: &str, mut work: impl FnMut()) -> f64 {
        let mut least = f64::MAX;
        for _ in 0..4 {
            request(ZERO);
            work();
            request(DUMP);
            self.dumps += 1;
            let dump = format!("dump.{}", self.dumps);
            let profile = std::fs::read_to_string(&dump).unwrap();
            std::fs::remove_file(dump).unwrap();
            let total = (profile.lines().rev()).find_map(|line| line.strip_prefix("totals: "));
            let total = total.unwrap().parse().unwrap();
            if total < least {
                least = total;
                std::fs::write(name, profile).unwrap();
            }
        }
        least
    }
}

fn request(code: u64) {
    let request = [code, 0, 0, 0, 0, 0];
    // SAFETY: the rotations add up to two whole turns. Valgrind takes them as a request, which it reads.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &request, inout("rdx") 0_u64 => _, options(nostack),
        );
    }
}
