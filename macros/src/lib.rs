//! The `#[offload]` attribute. Use it through `crewpool`, with that crate's `macros` feature.

mod arguments;
mod checks;
mod expand;

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{ItemFn, parse_macro_input};

/// Runs a function's body on a pool of the installed set.
///
/// Calling the function submits a task named after it, and returns
/// `Result<TaskHandle<T>, OffloadError>`, where `T` is the return type as written. It must own its
/// arguments, and a method takes `self: Arc<Self>`.
///
/// After the pool's name come options, each a method of `TaskBuilder`:
/// `#[offload("mail", report_errors, key(user_id))]`. The option `try_submit` makes a call that never
/// blocks and never runs the body on the caller, whatever the pool's policy, as async code needs.
#[proc_macro_attribute]
pub fn offload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    let checked = syn::parse(arguments)
        .and_then(|arguments| checks::can_be_offloaded(&function.sig).map(|()| arguments));
    match checked {
        Ok(arguments) => expand::offloaded(&arguments, function).into(),
        Err(error) => {
            // Keeping the function spares its callers a "not found" error each.
            let mut tokens = error.into_compile_error();
            function.to_tokens(&mut tokens);
            tokens.into()
        }
    }
}
