//! Rewrites a function into one that submits its body.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{FnArg, ItemFn, Pat, ReturnType, Type, TypeImplTrait, parse_quote};

use crate::arguments::Arguments;
use crate::checks::{can_be_offloaded, take_state};

pub(crate) fn offloaded(arguments: &Arguments, mut function: ItemFn) -> syn::Result<TokenStream> {
    let Arguments { pool, options, submit, timeout, with_state } = arguments;
    let state = with_state.as_ref().map(|option| take_state(&mut function.sig, option));
    let (parameter, state) = state.transpose()?.unzip();
    can_be_offloaded(&function.sig)?;
    let name = function.sig.ident.unraw().to_string();
    let bindings: Vec<_> = function.sig.inputs.iter_mut().enumerate().map(move_into_task).collect();

    let output: Type = match &function.sig.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, output) => (**output).clone(),
    };
    // `?` and coercions in the body need the type, but a closure cannot name an `impl Trait`.
    let annotation = (!has_impl_trait(&output)).then(|| quote!(-> #output));
    let statements = &function.block.stmts;

    let find_pool = match state {
        Some(state) => quote!(::crewpool::__offload_pool_with_state::<#state>(#pool)),
        None => quote!(::crewpool::__offload_pool(#pool)),
    };
    let submission = quote! {
        task().name(#name) #options
            .#submit(move |#parameter| #annotation { #(#bindings)* #(#statements)* }, #timeout)
    };
    let answer =
        if submit == "run" { quote!(#output) } else { quote!(::crewpool::TaskHandle<#output>) };
    let answer = quote!(::core::result::Result<#answer, ::crewpool::OffloadError>);
    if submit == "run" || submit == "submit_async" {
        let found = format_ident!("pool", span = Span::mixed_site());
        // No closure, which would hide the caller's location.
        function.block = parse_quote!({
            ::crewpool::__offload_later(match #find_pool {
                ::core::result::Result::Ok(#found) => ::core::result::Result::Ok(#found.#submission),
                ::core::result::Result::Err(#found) => ::core::result::Result::Err(#found),
            })
        });
        function.sig.output =
            parse_quote!(-> impl ::core::future::Future<Output = #answer> + ::core::marker::Send);
    } else {
        function.block =
            parse_quote!({ #find_pool?.#submission.map_err(::crewpool::OffloadError::Rejected) });
        function.sig.output = parse_quote!(-> #answer);
    }
    if !function.attrs.iter().any(|attribute| attribute.path().is_ident("track_caller")) {
        function.attrs.push(parse_quote!(#[track_caller]));
    }
    Ok(function.into_token_stream())
}

/// Gives an argument a plain name, and returns the statement that binds it again in the task.
///
/// A closure takes only what it mentions, so without this an unused permit or guard would be
/// released when the call returns, and not when the body ends.
fn move_into_task((position, input): (usize, &mut FnArg)) -> TokenStream {
    let argument = match input {
        FnArg::Receiver(receiver) => {
            let this = &receiver.self_token;
            return quote!(let _ = &#this;);
        }
        FnArg::Typed(argument) => argument,
    };
    let name = match &*argument.pat {
        Pat::Ident(binding) => binding.ident.clone(),
        _ => format_ident!("argument{position}", span = Span::mixed_site()),
    };
    let pattern = std::mem::replace(&mut *argument.pat, parse_quote!(#name));
    let attributes = &argument.attrs;
    let whole = format_ident!("whole", span = Span::mixed_site());
    quote! {
        #(#attributes)* let #whole = #name;
        #(#attributes)* let #pattern = #whole;
    }
}

fn has_impl_trait(output: &Type) -> bool {
    struct Search(bool);

    impl Visit<'_> for Search {
        fn visit_type_impl_trait(&mut self, _: &TypeImplTrait) {
            self.0 = true;
        }
    }

    let mut search = Search(false);
    search.visit_type(output);
    search.0
}
