//! One task of a batch, from its submit to its result.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::items::{Items, Shared};
use crate::executor::handle::TaskHandle;
use crate::executor::rejected::Rejected;
use crate::task::{JoinError, JoinErrorKind};

pub(super) type Answer<T> = Result<TaskHandle<T>, Rejected>;

/// Submits one task with the batch's function and options.
pub(super) type Submit<A, T> = dyn Fn(Items<A, T>, WaitForRoom) -> Stage<T> + Send;

#[derive(Clone, Copy)]
pub(super) enum WaitForRoom {
    /// Before the submit returns. A pool knows of this wait, and lends a turn or reports a deadlock.
    OnThisThread,
    /// While the batch goes on giving the results that it has.
    InFuture,
}

pub(super) enum Stage<T> {
    AwaitingRoom(Pin<Box<dyn Future<Output = Answer<T>> + Send>>),
    Accepted(TaskHandle<T>),
    Refused(JoinError),
}

impl<T> From<Answer<T>> for Stage<T> {
    fn from(answer: Answer<T>) -> Self {
        answer.map_or_else(|rejected| Self::Refused(rejected.into_join_error()), Self::Accepted)
    }
}

pub(super) struct Task<A, T> {
    stage: Stage<T>,
    /// Its other items, and the moment at which they are taken back if it has not finished.
    pub sharing: Option<(Arc<Shared<A, T>>, u64)>,
    is_watched: bool,
}

impl<A, T> Task<A, T> {
    pub fn new(stage: Stage<T>, sharing: Option<(Arc<Shared<A, T>>, u64)>) -> Self {
        Self { stage, sharing, is_watched: false }
    }

    /// Ready once the pool has answered, with the reason if it refused.
    pub fn poll_answer(&mut self, waker: &Waker) -> Poll<Result<(), JoinErrorKind>> {
        if let Stage::AwaitingRoom(answer) = &mut self.stage {
            self.stage =
                std::task::ready!(answer.as_mut().poll(&mut Context::from_waker(waker))).into();
        }
        Poll::Ready(match &self.stage {
            Stage::Refused(error) => Err(error.kind()),
            _ => Ok(()),
        })
    }

    pub fn awaits_room(&self) -> bool {
        matches!(self.stage, Stage::AwaitingRoom(_))
    }

    pub fn handle(&self) -> Option<&TaskHandle<T>> {
        match &self.stage {
            Stage::Accepted(handle) => Some(handle),
            _ => None,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.handle().map_or(!self.awaits_room(), TaskHandle::is_finished)
    }

    /// Has `waker`, which is the same at every call, woken when the task finishes.
    pub fn watch(&mut self, waker: &Waker) {
        if let Stage::Accepted(handle) = &self.stage
            && !std::mem::replace(&mut self.is_watched, true)
        {
            handle.wake_when_finished(waker);
        }
    }

    /// Call this once it `is_finished`.
    pub fn into_result(self) -> Result<T, JoinError> {
        match self.stage {
            Stage::Accepted(handle) => handle.join(),
            Stage::Refused(error) => Err(error),
            Stage::AwaitingRoom(_) => unreachable!("the task has not finished"),
        }
    }
}
