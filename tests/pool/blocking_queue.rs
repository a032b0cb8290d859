//! The public `BlockingQueue`.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{BlockingQueue, PutError, TakeError};

use crate::support::*;

#[test]
fn without_waiting_it_acts_like_a_bounded_list() {
    let mut random = fastrand::Rng::with_seed(1);
    for capacity in [0, 1, 2, 7, usize::MAX] {
        let (queue, mut list) = (BlockingQueue::new(capacity), VecDeque::new());
        for n in 0..2000 {
            match random.u8(..40) {
                0 => assert_eq!(queue.drain(), Vec::from_iter(list.drain(..))),
                1..18 => assert_eq!(queue.try_take(), list.pop_front().ok_or(TakeError::Empty)),
                _ if list.len() == capacity => assert_eq!(queue.try_put(n), Err(PutError::Full(n))),
                _ => {
                    queue.try_put(n).unwrap();
                    list.push_back(n);
                }
            }
            assert_eq!((queue.len(), queue.is_empty()), (list.len(), list.is_empty()));
        }
        assert_eq!(queue.capacity(), capacity);
    }
}

#[test]
fn a_timed_wait_lasts_its_time_and_leaves_nothing_behind() {
    let _guard = fail_if_hung();
    let (queue, began) = (BlockingQueue::new(1), Instant::now());
    assert_eq!(queue.take_timeout(MOMENT), Err(TakeError::Empty));
    queue.put(1).unwrap();
    assert_eq!(queue.put_timeout(2, MOMENT).unwrap_err().into_inner(), 2);
    assert!(began.elapsed() >= 2 * MOMENT);
    assert_eq!((queue.take(), queue.try_take()), (Ok(1), Err(TakeError::Empty)));
}

#[test]
fn with_no_capacity_an_item_passes_straight_to_whoever_waits() {
    let _guard = fail_if_hung();
    let queue = BlockingQueue::new(0);
    thread::scope(|scope| {
        let other = scope.spawn(|| (queue.take(), queue.put(2)));
        eventually("a taker waits", || queue.try_put(1).is_ok());
        eventually("a putter waits", || queue.is_empty() && queue.try_take() == Ok(2));
        assert_eq!(other.join().unwrap(), (Ok(1), Ok(())));
    });
}

#[test]
fn a_burst_reaches_every_waiting_taker() {
    let _guard = fail_if_hung();
    let queue = &BlockingQueue::new(8);
    for _ in 0..100 {
        let mut taken = thread::scope(|scope| {
            let takers = [(); 8].map(|()| scope.spawn(|| queue.take().unwrap()));
            (0..8).for_each(|n| queue.put(n).unwrap());
            takers.map(|taker| taker.join().unwrap())
        });
        taken.sort_unstable();
        assert_eq!(taken, [0, 1, 2, 3, 4, 5, 6, 7]);
    }
}

#[test]
fn drain_makes_room_for_a_waiting_putter() {
    let _guard = fail_if_hung();
    let queue = BlockingQueue::new(1);
    queue.put(1).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| queue.put(2).unwrap());
        thread::sleep(MOMENT);
        assert_eq!(queue.drain(), [1]);
    });
    assert_eq!(queue.drain(), [2]);
}

#[test]
fn close_releases_all_who_wait_and_keeps_the_items() {
    let _guard = fail_if_hung();
    let (full, empty) = (BlockingQueue::new(1), BlockingQueue::<u8>::new(1));
    full.put(1).unwrap();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(full.put(2), Err(PutError::Closed(2))));
            scope.spawn(|| assert_eq!(empty.take(), Err(TakeError::Closed)));
        }
        // The outcome is the same if they are late, but the case worth testing is that they wait.
        thread::sleep(MOMENT);
        full.close();
        empty.clone().close();
    });
    assert!(full.is_closed());
    assert_eq!((full.take(), full.take()), (Ok(1), Err(TakeError::Closed)));
    assert_eq!(full.try_put(3), Err(PutError::Closed(3)));
}

#[test]
fn cancellation_cuts_a_tasks_wait_short() {
    let _guard = fail_if_hung();
    let (pool, (start, started)) = (sized(2, 2, 0).build().unwrap(), mpsc::channel());
    let (full, empty) = (BlockingQueue::new(0), BlockingQueue::<u8>::new(1));
    let (also_start, queue) = (start.clone(), full.clone());
    let putter = pool.submit(move || start.send(()).map(|()| queue.put(1)).unwrap()).unwrap();
    let taker = pool.submit(move || also_start.send(()).map(|()| empty.take()).unwrap()).unwrap();
    started.iter().take(2).for_each(drop);
    assert!(!putter.wait_timeout(MOMENT));

    putter.cancel();
    assert_eq!(putter.join().unwrap(), Err(PutError::Cancelled(1)));
    assert_eq!((full.try_take(), taker.is_finished()), (Err(TakeError::Empty), false));
    pool.shutdown_now();
    assert_eq!(taker.join().unwrap(), Err(TakeError::Cancelled));
}

#[test]
fn among_many_threads_each_item_is_taken_once_and_in_order() {
    const BRIEF: Duration = Duration::from_micros(30);
    let _guard = fail_if_hung();
    for capacity in [0, 1, 16] {
        let queue = &BlockingQueue::new(capacity);
        // Every other thread keeps timing out, to race withdrawal against the hand-over.
        let put_all = |producer: usize| {
            let limit = if producer.is_multiple_of(2) { BRIEF } else { PATIENCE };
            (0..500).for_each(|n| while queue.put_timeout((producer, n), limit).is_err() {});
        };
        let take_all = |limit| {
            let results = std::iter::repeat_with(|| queue.take_timeout(limit));
            Vec::from_iter(results.take_while(|taken| *taken != Err(TakeError::Closed)).flatten())
        };
        let taken = thread::scope(|scope| {
            let takers =
                [BRIEF, PATIENCE, PATIENCE].map(|limit| scope.spawn(move || take_all(limit)));
            let putters = [0, 1, 2, 3].map(|producer| scope.spawn(move || put_all(producer)));
            putters.into_iter().for_each(|putter| putter.join().unwrap());
            queue.close();
            takers.map(|taker| taker.join().unwrap())
        });
        for (items, producer) in taken.iter().flat_map(|items| (0..4).map(move |n| (items, n))) {
            assert!(items.iter().filter(|item| item.0 == producer).is_sorted());
        }
        let mut all = taken.concat();
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter((0..2000).map(|n| (n / 500, n % 500))));
    }
}
