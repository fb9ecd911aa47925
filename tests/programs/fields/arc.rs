use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;

#[derive(Default)]
#[repr(align(16))]
struct Tally {
    hits: AtomicU64,
    misses: AtomicU64,
}

fn main() {
    let shared = Arc::new(Tally::default());
    let threads = [true, false].map(|hit| {
        let tally = shared.clone();
        std::thread::spawn(move || {
            for _ in 0..10_000_000 {
                if hit {
                    tally.hits.fetch_add(1, Relaxed);
                } else {
                    tally.misses.fetch_add(1, Relaxed);
                }
            }
        })
    });
    for thread in threads {
        thread.join().unwrap();
    }
}
