//! A pool that is full because it is paused says so.

use crewpool::RejectionPolicy::{Discard, DiscardOldest};
use crewpool::{ExecutorBuilder, RejectReason, ThreadPoolExecutor};

use crate::child::{each_alone, pairs};
use crate::support::*;

const WRONG_ADVICE: &str = "raise max_threads";

fn paused(pool: ExecutorBuilder) -> ThreadPoolExecutor {
    let pool = pool.build().unwrap();
    pool.pause();
    pool
}

#[test]
fn a_paused_pools_refusal_says_that_it_is_paused() {
    let calls = ["execute", "submit", "try_execute", "execute_timeout", "rejection_handler"];
    each_alone(pairs(&calls, &[0, 2]), |(call, queue)| {
        let pool = sized(1, 1, queue);
        let pool =
            paused(if call == "rejection_handler" { pool.rejection_handler(Err) } else { pool });
        (0..queue).for_each(|_| pool.execute(|| ()).unwrap());
        let rejected = match call {
            "submit" => pool.submit(|| ()).map(drop),
            "try_execute" => pool.try_execute(|| ()),
            "execute_timeout" => pool.execute_timeout(|| (), MOMENT),
            _ => pool.execute(|| ()),
        };
        // The message describes the moment of the refusal, not that of printing.
        pool.resume();
        let rejected = rejected.unwrap_err();
        assert_eq!(rejected.reason(), RejectReason::Saturated);
        let message = rejected.to_string();
        assert!(message.contains("paused") && !message.contains(WRONG_ADVICE), "{message}");
    });
}

#[test]
fn a_task_that_a_paused_pool_drops_is_not_just_told_to_add_threads() {
    each_alone([Discard, DiscardOldest], |policy| {
        let pool = paused(sized(1, 1, 1).rejection_policy(policy));
        let [older, newer] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
        let message = if policy == Discard { newer } else { older }.join().unwrap_err().to_string();
        let mentions_the_pause = message.contains("pause") || message.contains("resume");
        assert!(mentions_the_pause || !message.contains(WRONG_ADVICE), "{message}");
    });
}

#[test]
fn a_pool_that_has_resumed_is_just_full() {
    let _guard = fail_if_hung();
    let pool = paused(sized(1, 1, 0));
    pool.resume();
    let _held = hold(&pool);
    let message = pool.execute(|| ()).unwrap_err().to_string();
    assert!(message.contains(WRONG_ADVICE) && !message.contains("paused"), "{message}");
}
