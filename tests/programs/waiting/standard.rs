// Two threads wait in the way that the argument names. A comment marks the line of each wait.
use std::hint::black_box;
use std::sync::{mpsc, Barrier, Mutex};
use std::time::Instant;

static TOTAL: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn busy(milliseconds: u128) {
    let start = Instant::now();
    while start.elapsed().as_micros() < 1000 * milliseconds {
        (0..2000u64).fold(1u64, |state, _| black_box(state.wrapping_mul(3) + 1));
    }
}

fn main() {
    let mode = std::env::args().nth(1).unwrap();
    let (mode, phase) = (mode.as_str(), &Barrier::new(2));
    let (sender, receiver) = mpsc::channel();
    let round = move |id: u32| {
        if mode == "mutex" {
            busy(1);
            let _held = TOTAL.lock().unwrap(); // mutex
            busy(3);
        } else {
            busy(if id == 1 { 1 } else { 5 });
        }
        if mode == "barrier" {
            black_box(phase.wait()); // barrier
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for number in 0..150 {
                round(0);
                sender.send(number).ok();
            }
        });
        scope.spawn(move || {
            for _ in 0..150 {
                round(1);
                if mode == "condition" {
                    receiver.recv().unwrap(); // condition
                }
            }
        });
    });
}
