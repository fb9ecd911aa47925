// False sharing: two atomics side by side.
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

#[repr(C, align(64))]
struct Counters {
    left: AtomicU64,
    right: AtomicU64,
}

static COUNTERS: Counters = Counters { left: AtomicU64::new(0), right: AtomicU64::new(0) };

#[inline(never)]
fn work(counter: &AtomicU64) {
    let start = Instant::now();
    while start.elapsed().as_millis() < 400 {
        for _ in 0..100_000 {
            counter.fetch_add(1, Ordering::Relaxed); // contended
        }
    }
}

fn main() {
    let other = std::thread::spawn(|| work(&COUNTERS.left));
    work(&COUNTERS.right);
    other.join().unwrap();
}
