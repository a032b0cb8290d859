//! Workers whose state is spoiled or cannot be made.

use crewpool::JoinErrorKind;

use crate::support::*;

#[test]
fn no_task_gets_a_state_that_a_panic_has_left() {
    check(|| {
        let threads = any_of(&[1, 2]);
        let builder = builder(threads, threads, 9).on_failure(|_| ());
        let pool = builder.build_with_state(|| Ok::<_, &str>(false)).unwrap();
        let spoil = |is_spoiled: &mut bool| {
            *is_spoiled = true;
            std::panic::resume_unwind(Box::new("on purpose"));
        };
        pool.execute(spoil).unwrap();
        let handles = [(); 2].map(|()| pool.submit(|is_spoiled| *is_spoiled).unwrap());
        assert_eq!(handles.map(outcome), [Ok(false); 2]);
        finish(&pool);
    });
}

#[test]
fn a_state_that_cannot_be_made_hangs_neither_a_handle_nor_close() {
    check(|| {
        let pool = builder(1, 1, 1).build_with_state(|| Err::<(), _>("down")).unwrap();
        let handle = pool.submit(|()| ()).unwrap();
        let (ended, report) = race(|| outcome(handle), || pool.close());
        assert!(ended == Err(JoinErrorKind::NoWorkerState) && report.terminated);
    });
}
