//! Parses `"pool", option, option(value)`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitStr, Token, parenthesized, token};

pub(crate) struct Arguments {
    pub(crate) pool: LitStr,
    /// Calls on the task builder. The compiler checks them, so there is no list to keep here.
    pub(crate) options: TokenStream,
    /// The method that submits the task.
    pub(crate) submit: Ident,
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let pool = input.parse().map_err(|error| {
            Error::new(error.span(), r#"name the pool in quotes, as in `#[offload("mail")]`"#)
        })?;
        let mut options = TokenStream::new();
        let mut submit = Ident::new("submit", Span::call_site());
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if input.is_empty() {
                break;
            }
            let method: Ident = input.parse()?;
            if input.peek(token::Paren) {
                let values;
                parenthesized!(values in input);
                let values: TokenStream = values.parse()?;
                options.extend(quote!(.#method(#values)));
            } else if input.peek(Token![=]) {
                return Err(input.error(format!("write this option as a call: `{method}(...)`")));
            } else if method == "try_submit" {
                submit = method;
            } else {
                options.extend(quote!(.#method()));
            }
        }
        Ok(Self { pool, options, submit })
    }
}
