//! Tasks that submit tasks to their own pool and join them, which takes spare threads.

use crewpool::TaskHandle;
use fastrand::Rng;

use super::{Context, Load, micros};
use crate::ledger::{End, RUNS_AS, Ticket};

const LEVELS: u32 = 3;
const ROOTS: usize = 4;

struct Tree {
    ticket: Ticket,
    level: u32,
    children: Vec<Tree>,
    random: Rng,
}

pub fn trees(load: &mut Load) {
    let _span = tracing::info_span!("trees").entered();
    let roots = Vec::from_iter((0..ROOTS).map(|_| grow(load, 0)));
    submit_and_join(load.context, roots);
}

fn grow(load: &mut Load, level: u32) -> Tree {
    let children = if level < LEVELS { load.random.usize(1..4) } else { 0 };
    let children = (0..children).map(|_| grow(load, level + 1)).collect();
    Tree { ticket: load.ledger.issue(), level, children, random: load.random.fork() }
}

fn submit_and_join(context: &'static Context, trees: Vec<Tree>) {
    let before = RUNS_AS.replace(End::OnCaller);
    let handles = Vec::from_iter(trees.into_iter().filter_map(|tree| submit(context, tree)));
    RUNS_AS.set(before);
    context.join_all(handles);
}

fn submit(context: &'static Context, tree: Tree) -> Option<(u64, TaskHandle<u64>)> {
    let Tree { ticket, level, children, mut random } = tree;
    let (id, mut options) = (ticket.id, context.options(&mut random));
    // A task waits only for the keys of a deeper level, so there is no cycle.
    if random.bool() {
        options = options.key(("level", level, random.bool()));
    }
    if random.u8(..16) == 0 {
        options = options.delay(micros(&mut random, 1000));
    }
    let submitted = options.submit(move || {
        submit_and_join(context, children);
        context.run(ticket, &mut random)
    });
    Some((id, context.accepted(submitted)?))
}
