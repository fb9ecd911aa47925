use std::time::{Duration, Instant};

struct Job {
    total: u64,
}

#[inline(never)]
fn work(job: &mut Job) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(700) {
        let mut i = 0;
        while i < 100_000 {
            job.total += i;
            unsafe { std::arch::asm!("/* {0} */", in(reg) job as *mut Job) };
            i += 1;
        }
    }
}

fn main() {
    let mut jobs = vec![Job { total: 0 }, Job { total: 0 }];
    std::thread::scope(|scope| {
        for job in jobs.iter_mut() {
            scope.spawn(move || work(job));
        }
    });
}
