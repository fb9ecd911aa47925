// Each thread counts in its own element of a Vec. The first two are in one line, since malloc
// aligns to 16 bytes. The arguments are [SCALE [THREADS]].
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
struct Tally {
    odd: AtomicU64,
}

fn count(tally: &Tally, mut value: u64, steps: u64) {
    for _ in 0..steps {
        value ^= value << 13;
        value ^= value >> 7;
        value ^= value << 17;
        tally.odd.fetch_add(value & 1, Ordering::Relaxed);
    }
}

fn main() {
    let argument = |n, default| std::env::args().nth(n).map_or(default, |a| a.parse().unwrap());
    let steps = (argument(1, 1.0) * 8500000 as f64) as u64;
    let threads = argument(2, 2.0) as usize;
    let tallies: Vec<Tally> = (0..threads).map(|_| Tally::default()).collect();
    std::thread::scope(|scope| {
        for (id, tally) in tallies.iter().enumerate() {
            scope.spawn(move || count(tally, id as u64 + 1, steps));
        }
    });
    println!("{}", tallies[0].odd.load(Ordering::Relaxed));
}
