//! The program that `process.rs` builds with `panic = "abort"`. No way of ending a task unwinds.

#[path = "../support/mod.rs"]
mod support;

use crewpool::{JoinErrorKind, RejectionPolicy};
use support::*;

fn main() {
    let _guard = fail_if_hung();
    let builder = sized(1, 1, 1).rejection_policy(RejectionPolicy::DiscardOldest);
    let pool = builder.await_termination_timeout(MOMENT).build().unwrap();
    let submit = || pool.submit(|| ()).unwrap();
    let failed = pool.task().report_errors().submit(|| Err::<(), _>("reported")).unwrap();
    assert!(failed.join().unwrap().is_err());

    let (held, task) = Held::task();
    let sleeper = pool.submit(|| (task(), crewpool::sleep(PATIENCE)).1).unwrap();
    held.wait_until_started();
    drop(held);
    let expiring = pool.task().start_deadline(MOMENT).submit(|| ()).unwrap();
    assert_eq!(fate(expiring), JoinErrorKind::Expired);
    assert!(submit().cancel());
    let (evicted, handed_back) = (submit(), submit());
    assert_eq!(fate(evicted), JoinErrorKind::Evicted);
    pool.close();
    assert_eq!(fate(handed_back), JoinErrorKind::ShutDown);
    assert!(sleeper.join().unwrap().is_err());

    let threadless = sized(1, 1, 1).thread_factory(|_| Err(std::io::ErrorKind::Other.into()));
    assert!(threadless.build().unwrap().execute(|| ()).is_err());
    println!("nothing has panicked");

    let doomed = crewpool::ThreadPoolExecutor::builder("doomed").build().unwrap();
    let _ = doomed.submit(|| panic!("on purpose")).unwrap().join();
}
