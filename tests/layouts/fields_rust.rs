// An encoder and a decoder count in two fields of one static. The argument is [SCALE].
use std::sync::atomic::{AtomicU64, Ordering};

#[repr(align(64))]
struct Codec {
    encoded: AtomicU64,
    decoded: AtomicU64,
}

static CODEC: Codec = Codec { encoded: AtomicU64::new(0), decoded: AtomicU64::new(0) };

fn convert(frames: &AtomicU64, steps: u64) {
    let mut frame = 1u64;
    for _ in 0..steps {
        frame = frame.wrapping_mul(0x2545f4914f6cdd1d).rotate_left(23);
        frames.fetch_add(frame % 4, Ordering::Relaxed);
    }
}

fn main() {
    let scale = std::env::args().nth(1).map_or(1.0, |a| a.parse().unwrap());
    let steps = (scale * 9100000 as f64) as u64;
    std::thread::scope(|scope| {
        scope.spawn(|| convert(&CODEC.encoded, steps));
        scope.spawn(|| convert(&CODEC.decoded, steps));
    });
    println!("{}", CODEC.encoded.load(Ordering::Relaxed));
}
