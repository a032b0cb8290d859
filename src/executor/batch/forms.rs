//! The four ways to start a batch, which every pool and builder has.

/// Writes them as methods of `$receiver`, for a function that takes any `$state` and then the item.
///
/// `$window` makes the batch's window out of the receiver, the order and that function.
macro_rules! batch_forms {
    ($($form:tt)*) => {
        $crate::executor::batch::batch_form! {
            /// Calls `call` on the pool for each item, and gives the results in order.
            ///
            /// It draws the items as it needs them, and waits for room whatever the pool's policy. A task's
            /// options apply to every item. [`Batch`](crate::Batch) has an example.
            map(IntoIterator) -> Batch<I::IntoIter>, OfInput, $($form)*
        }
        $crate::executor::batch::batch_form! {
            /// Like [`map`](Self::map), but gives the results as they finish.
            map_unordered(IntoIterator) -> Batch<I::IntoIter>, OfFinishing, $($form)*
        }
        $crate::executor::batch::batch_form! {
            /// [`map`](Self::map) from a stream to a stream. [`BatchStream`](crate::BatchStream) has an example.
            map_async(futures_core::Stream) -> BatchStream<I>, OfInput, $($form)*
        }
        $crate::executor::batch::batch_form! {
            /// Like [`map_async`](Self::map_async), but gives the results as they finish.
            map_unordered_async(futures_core::Stream) -> BatchStream<I>, OfFinishing, $($form)*
        }
    };
}

macro_rules! batch_form {
    (
        $(#[$doc:meta])* $name:ident($input:path) -> $batch:ident<$source:ty>, $chosen:ident,
        $receiver:ty, <$($result:ident),*> Fn($($state:ty)?) -> $output:ty, where [$($bounds:tt)*],
        |$this:ident, $order:ident, $call:ident| $window:expr
    ) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name<I: $input, $($result),*>(
            self: $receiver,
            items: I,
            call: impl Fn($($state,)? I::Item) -> $output + Send + Sync + 'static,
        ) -> $crate::executor::batch::$batch<$source, $output>
        where
            I::Item: Send + 'static,
            $($result: Send + 'static,)*
            $($bounds)*
        {
            let ($this, $order, $call) = (self, $crate::executor::batch::Order::$chosen, call);
            $crate::executor::batch::$batch::new(items, $window)
        }
    };
}

pub(in crate::executor) use {batch_form, batch_forms};
