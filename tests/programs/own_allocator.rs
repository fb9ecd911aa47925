// Two threads share a block falsely. It comes from a global allocator that never calls malloc.
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

extern "C" {
    fn mmap(at: usize, size: usize, protection: i32, flags: i32, file: i32, from: i64) -> *mut u8;
}

struct Pages;

unsafe impl GlobalAlloc for Pages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (read_and_write, private_and_anonymous) = (0x3, 0x22);
        mmap(0, layout.size(), read_and_write, private_and_anonymous, -1, 0)
    }
    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Pages = Pages;

fn main() {
    let counts = Box::new([AtomicU64::new(0), AtomicU64::new(0)]);
    std::thread::scope(|scope| {
        for count in counts.iter() {
            scope.spawn(move || {
                let start = Instant::now();
                while start.elapsed().as_millis() < 400 {
                    for _ in 0..100_000 {
                        count.fetch_add(1, Relaxed);
                    }
                }
            });
        }
    });
}
