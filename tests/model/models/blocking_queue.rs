//! The public `BlockingQueue`.

use std::iter::from_fn;

use crewpool::{BlockingQueue, PutError, TakeError};

use crate::support::*;

#[test]
fn every_item_is_taken_once_and_in_its_putters_order() {
    check(|| {
        let queue = BlockingQueue::new(any_of(&[0, 1, 2]));
        let put = |items: [u8; 2]| items.map(|item| queue.put(item).unwrap());
        let take = || [(); 2].map(|()| queue.take().unwrap());
        let (_, (first, second)) =
            race(|| race(|| put([1, 2]), || put([11, 12])), || race(take, take));
        assert!([first, second].iter().all(|&[earlier, later]| earlier != later + 1));
        let mut all = [first, second].concat();
        all.sort_unstable();
        assert_eq!((all, queue.len()), (vec![1, 2, 11, 12], 0));
    });
}

#[test]
fn no_item_waits_while_a_taker_sleeps() {
    check(|| {
        let queue = BlockingQueue::new(any_of(&[0, 1, 4]));
        let take = || queue.take().unwrap();
        let put = || {
            if maybe() {
                come_to_rest();
            }
            [1, 2, 4].map(|item| queue.put(item).unwrap())
        };
        let (((first, second), third), _) = race(|| race(|| race(take, take), take), put);
        assert_eq!(first + second + third, 7);
    });
}

#[test]
fn room_goes_to_a_waiting_putter_at_once() {
    check(|| {
        let queue = BlockingQueue::new(2);
        (0..2).for_each(|item| queue.put(item).unwrap());
        assert_eq!((queue.take(), queue.put(2)), (Ok(0), Ok(())));
        let make_room = || if maybe() { vec![queue.take().unwrap()] } else { queue.drain() };
        let ((), mut items) = race(|| queue.put(3).unwrap(), make_room);
        items.extend(queue.drain());
        assert_eq!(items, [1, 2, 3]);
    });
}

#[test]
fn close_releases_everyone_and_loses_no_item() {
    check(|| {
        let queue = BlockingQueue::new(any_of(&[0, 1]));
        let put = || (0..3).filter(|&item| queue.put(item).is_ok()).collect::<Vec<_>>();
        let take = || from_fn(|| queue.take().ok()).collect::<Vec<_>>();
        let ((put, taken), ()) = race(|| race(put, take), || queue.close());
        assert_eq!((put, queue.try_take()), (taken, Err(TakeError::Closed)));
    });
}

#[test]
fn a_take_that_times_out_loses_no_item() {
    check(|| {
        let queue = BlockingQueue::new(1);
        let (taken, _) = race(
            || queue.take_timeout(TICK).ok(),
            || (come_to_rest(), race(|| queue.put(1).unwrap(), || advance(TICK))),
        );
        assert_eq!(taken.into_iter().chain(queue.drain()).collect::<Vec<_>>(), [1]);
    });
}

#[test]
fn a_put_that_times_out_keeps_its_item_or_delivers_it() {
    check(|| {
        let queue = BlockingQueue::new(0);
        let (put, ((), (taken, ()))) = race(
            || queue.put_timeout(1, TICK),
            || (come_to_rest(), race(|| queue.try_take().ok(), || advance(TICK))),
        );
        assert!(matches!((put, taken), (Ok(()), Some(1)) | (Err(PutError::Full(1)), None)));
    });
}

#[test]
fn a_cancelled_taker_loses_no_item() {
    check(|| {
        let (pool, queue) = (pool(1, 1, 1), BlockingQueue::new(1));
        let inner = queue.clone();
        let taker = pool.submit(move || inner.take().ok()).unwrap();
        race(|| taker.cancel(), || queue.put(1).unwrap());
        let taken = outcome(taker).unwrap();
        assert_eq!(taken.into_iter().chain(queue.drain()).collect::<Vec<_>>(), [1]);
        finish(&pool);
    });
}
