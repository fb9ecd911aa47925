// Two threads share data in one of several ways. The first argument picks the way, and the second
// is the number of rounds.
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

fn in_two_threads(rounds: u64, work: impl Fn(usize) + Sync) {
    let start = Barrier::new(2);
    thread::scope(|scope| {
        for number in 0..2 {
            let (start, work) = (&start, &work);
            scope.spawn(move || {
                start.wait();
                for _ in 0..rounds {
                    work(number);
                }
            });
        }
    });
}

#[derive(Default)]
struct Lane {
    cars: AtomicU32,
    trucks: AtomicU32,
}

fn vector(rounds: u64) {
    let lanes: Vec<Lane> = (0..2).map(|_| Lane::default()).collect();
    in_two_threads(rounds, |number| {
        lanes[number].trucks.fetch_add(1, Relaxed);
    });
}

fn boxed(rounds: u64) {
    let lane = Box::new(Lane::default());
    in_two_threads(rounds, |number| {
        match number {
            0 => lane.cars.fetch_add(1, Relaxed),
            _ => lane.trucks.fetch_add(2, Relaxed),
        };
    });
}

struct Settings {
    limit: u64,
}

fn counted(rounds: u64) {
    let settings = Arc::new(Settings { limit: 3 }); // counted
    in_two_threads(rounds, |_| {
        black_box(Arc::clone(&settings)); // counted use
    });
    black_box(settings.limit);
}

struct Limits {
    most: AtomicU64,
}

fn payload(rounds: u64) {
    let tried: Vec<_> = (0..8).map(|_| Arc::new(Limits { most: AtomicU64::new(3) })).collect();
    let limits = tried.iter().find(|one| Arc::as_ptr(one) as usize % 64 != 0).unwrap();
    in_two_threads(rounds, |number| match number {
        0 => drop(black_box(Arc::clone(limits))),
        _ => drop(limits.most.fetch_add(1, Relaxed)),
    });
}

fn locked(rounds: u64) {
    let totals = Arc::new(vec![Mutex::new(0u32), Mutex::new(0u32)]);
    let threads = [0, 1].map(|number| {
        let totals = Arc::clone(&totals);
        thread::spawn(move || {
            for _ in 0..rounds {
                *totals[number].lock().unwrap() += 1;
            }
        })
    });
    for one in threads {
        one.join().unwrap();
    }
}

#[repr(align(16))]
struct Ticks([AtomicU64; 2]);

static TICKS: Ticks = Ticks([AtomicU64::new(0), AtomicU64::new(0)]);

fn statics(rounds: u64) {
    in_two_threads(rounds, |number| {
        TICKS.0[number].fetch_add(1, Relaxed);
    });
}

fn chunks(rounds: u64) {
    let mut sums = vec![0u64; 2];
    thread::scope(|scope| {
        for sum in sums.iter_mut() {
            scope.spawn(move || {
                for round in 0..rounds {
                    *sum += round;
                    black_box(&mut *sum);
                }
            });
        }
    });
}

struct Road {
    lanes: Box<[Lane]>,
}

impl Road {
    #[inline(never)]
    fn pass(&self, number: usize) {
        self.lanes[number].cars.fetch_add(1, Relaxed);
    }
}

fn method(rounds: u64) {
    let road = Road { lanes: Box::new([Lane::default(), Lane::default()]) };
    in_two_threads(rounds, |number| road.pass(number));
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let rounds = arguments[2].parse().unwrap();
    match arguments[1].as_str() {
        "vector" => vector(rounds),
        "boxed" => boxed(rounds),
        "counted" => counted(rounds),
        "payload" => payload(rounds),
        "locked" => locked(rounds),
        "statics" => statics(rounds),
        "chunks" => chunks(rounds),
        _ => method(rounds),
    }
}
