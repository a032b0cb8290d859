//! `RetryBuilder`'s public methods, for tasks with and without worker state.

use std::convert::identity;
use std::fmt::Display;
use std::time::Duration;

use super::batch::batch_forms;
use super::handle::TaskHandle;
use super::rejected::Rejected;
use super::retry::RetryBuilder;
use super::stateful::WithState;
use super::task_builder::NoState;
use crate::task::JoinError;
use crate::time::TimeLimit;
use crate::worker_state::with_state;

/// `$bind` turns the user's closure, which takes a `$state` if there is one, into one that takes nothing.
macro_rules! forms {
    ($bind:ident $($state:ident)?) => {
        forms!(@now $bind [$($state)?] execute submit () None);
        forms!(@now $bind [$($state)?] try_execute try_submit () Some(TimeLimit::PASSED));
        forms!(@now $bind [$($state)?] execute_timeout submit_timeout (timeout) Some(TimeLimit::after(timeout)));

        #[doc = forms!(@doc execute_async)]
        #[track_caller]
        pub fn execute_async<T, E, F>(self, task: F) -> impl Future<Output = Result<(), Rejected>> + Send + use<T, E, F, P, $($state)?>
        where
            T: Send + 'static,
            E: Display + Send + 'static,
            F: FnMut($(&mut $state)?) -> Result<T, E> + Send + 'static,
        {
            let submitted = self.cancel_on_drop(false).submit_async(task);
            async move { submitted.await.map(drop) }
        }

        #[doc = forms!(@doc submit_async)]
        #[track_caller]
        pub fn submit_async<T, E, F>(
            self,
            task: F,
        ) -> impl Future<Output = Result<TaskHandle<Result<T, E>>, Rejected>> + Send + use<T, E, F, P, $($state)?>
        where
            T: Send + 'static,
            E: Display + Send + 'static,
            F: FnMut($(&mut $state)?) -> Result<T, E> + Send + 'static,
        {
            let (room, handle) = self.await_room($bind(task));
            async move {
                let answer = room.await;
                handle.answered(answer)
            }
        }

        #[doc = forms!(@doc run)]
        #[track_caller]
        pub fn run<T, E, F>(self, task: F) -> impl Future<Output = Result<Result<T, E>, JoinError>> + Send + use<T, E, F, P, $($state)?>
        where
            T: Send + 'static,
            E: Display + Send + 'static,
            F: FnMut($(&mut $state)?) -> Result<T, E> + Send + 'static,
        {
            let submitted = self.cancel_on_drop(true).submit_async(task);
            async move { submitted.await.map_err(Rejected::into_join_error)?.await }
        }
    };
    (@now $bind:ident [$($state:ident)?] $execute:ident $submit:ident ($($timeout:ident)?) $limit:expr) => {
        #[doc = forms!(@doc $execute)]
        #[track_caller]
        pub fn $execute<T: Send + 'static, E: Display + Send + 'static>(
            self,
            task: impl FnMut($(&mut $state)?) -> Result<T, E> + Send + 'static,
            $($timeout: Duration)?
        ) -> Result<(), Rejected> {
            self.cancel_on_drop(false).$submit(task, $($timeout)?).map(drop)
        }

        #[doc = forms!(@doc $submit)]
        #[track_caller]
        pub fn $submit<T: Send + 'static, E: Display + Send + 'static>(
            self,
            task: impl FnMut($(&mut $state)?) -> Result<T, E> + Send + 'static,
            $($timeout: Duration)?
        ) -> Result<TaskHandle<Result<T, E>>, Rejected> {
            self.submit_by($bind(task), $limit)
        }
    };
    (@doc $name:ident) => {
        concat!("[`ThreadPoolExecutor::", stringify!($name), "`](crate::ThreadPoolExecutor::", stringify!($name), ") for a task that is retried.")
    };
}

impl<P: Iterator<Item = Duration> + Send + 'static> RetryBuilder<'_, NoState, P> {
    forms!(identity);
    batch_forms!(Self, <T, E> Fn() -> Result<T, E>, where [I::Item: Clone, P: Clone, E: Display], |this, order, call| {
        let (template, pauses) = this.into_template();
        template.into_retrying_window(order, pauses, call)
    });
}

impl<S: 'static, P: Iterator<Item = Duration> + Send + 'static> RetryBuilder<'_, WithState<S>, P> {
    forms!(with_each_state S);
    batch_forms!(Self, <T, E> Fn(&mut S) -> Result<T, E>, where [I::Item: Clone, P: Clone, E: Display], |this, order, call| {
        let (template, pauses) = this.into_template();
        let call = move |item| with_state(|state| call(state, item))();
        template.into_retrying_window(order, pauses, call)
    });
}

fn with_each_state<S: 'static, T>(
    mut task: impl FnMut(&mut S) -> T + Send,
) -> impl FnMut() -> T + Send {
    move || with_state(&mut task)()
}
