//! The `#[offload]` attribute. Use it through `crewpool`, with that crate's `macros` feature.

mod arguments;
mod checks;
mod expand;

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{ItemFn, parse_macro_input};

/// Calling the function submits a task named after it, and returns
/// `Result<TaskHandle<T>, OffloadError>`, where `T` is the return type as written. It must own its
/// arguments, and a method takes `self: Arc<Self>`.
///
/// After the pool's name come options of `TaskBuilder`: `#[offload("mail", report_errors, key(user_id))]`.
/// These others change the call:
///
/// | Option | The call |
/// |---|---|
/// | `try_submit` | gives an error at once if the pool is full, whatever its policy |
/// | `submit_timeout(limit)` | waits up to that limit for room |
/// | `submit_async` | returns a future that awaits room, and gives the handle |
/// | `run` | returns a future that awaits room and the result, and gives `Result<T, OffloadError>` |
/// | `with_state` | leaves out the first argument, `&mut S`, which is the worker's state |
#[proc_macro_attribute]
pub fn offload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    match syn::parse(arguments)
        .and_then(|arguments| expand::offloaded(&arguments, function.clone()))
    {
        Ok(offloaded) => offloaded.into(),
        Err(error) => {
            // Keeping the function spares its callers a "not found" error each.
            let mut tokens = error.into_compile_error();
            function.to_tokens(&mut tokens);
            tokens.into()
        }
    }
}
