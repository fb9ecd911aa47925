use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Account {
    credits: AtomicU64,
    debits: AtomicU64,
}

static SPARE: Account = Account { credits: AtomicU64::new(0), debits: AtomicU64::new(0) };

#[inline(always)]
fn debit(account: &Account) {
    account.debits.fetch_add(3, Ordering::Relaxed); // middle
}

#[no_mangle]
#[inline(never)]
pub fn post(target: &Account) {
    debit(target); // outermost
}

fn main() {
    post(black_box(&SPARE));
    black_box(&SPARE.credits);
}
