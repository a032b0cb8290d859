//! Parses `"pool", option, option(value)`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitStr, Token, parenthesized, token};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A method of the task builder that sets an option.
    Setting,
    /// One that hands the task over.
    Form,
    State,
}

/// Each option, and an example of its value if it takes one.
const OPTIONS: &[(&str, Kind, Option<&str>)] = &[
    ("name", Kind::Setting, Some(r#""send""#)),
    ("priority", Kind::Setting, Some("Priority::High")),
    ("key", Kind::Setting, Some("&user")),
    ("group", Kind::Setting, Some("&tenant")),
    ("weight", Kind::Setting, Some("3")),
    ("start_deadline", Kind::Setting, Some("Duration::from_secs(1)")),
    ("delay", Kind::Setting, Some("Duration::from_secs(1)")),
    ("at", Kind::Setting, Some("instant")),
    ("jitter", Kind::Setting, Some("Duration::from_secs(1)")),
    ("report_errors", Kind::Setting, None),
    ("cancel_on_drop", Kind::Setting, None),
    ("linked_trace", Kind::Setting, None),
    ("try_submit", Kind::Form, None),
    ("submit_timeout", Kind::Form, Some("Duration::from_secs(1)")),
    ("submit_async", Kind::Form, None),
    ("run", Kind::Form, None),
    ("with_state", Kind::State, None),
];

pub(crate) struct Arguments {
    pub(crate) pool: LitStr,
    /// Calls on the task builder.
    pub(crate) options: TokenStream,
    /// The method that submits the task.
    pub(crate) submit: Ident,
    /// That method's argument after the task, if it has one.
    pub(crate) timeout: Option<TokenStream>,
    /// The function's first argument is its worker's state.
    pub(crate) with_state: Option<Ident>,
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let pool = input.parse().map_err(|error| {
            Error::new(error.span(), r#"name the pool in quotes, as in `#[offload("mail")]`"#)
        })?;
        let (mut options, mut form, mut with_state) = (TokenStream::new(), None, None);
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if input.is_empty() {
                break;
            }
            match parse_option(input)? {
                (Kind::Setting, method, value) => options.extend(quote!(.#method(#value))),
                (Kind::State, name, _) => with_state = Some(name),
                (Kind::Form, method, value) => {
                    if let Some((earlier, _)) = form.replace((method.clone(), value)) {
                        let problem = format!(
                            "`{earlier}` and `{method}` both say what to do if the pool is full; keep one"
                        );
                        return Err(Error::new(method.span(), problem));
                    }
                }
            }
        }
        let (submit, timeout) = form.unwrap_or((Ident::new("submit", Span::call_site()), None));
        Ok(Self { pool, options, submit, timeout, with_state })
    }
}

fn parse_option(input: ParseStream<'_>) -> syn::Result<(Kind, Ident, Option<TokenStream>)> {
    let name = input.call(<Ident as syn::ext::IdentExt>::parse_any)?;
    let refuse = |problem: String| Error::new(name.span(), problem);
    let known = OPTIONS.iter().find(|(known, ..)| name == known);
    let &(_, kind, example) = known.ok_or_else(|| refuse(unknown_option(&name.to_string())))?;
    if input.peek(Token![=]) && example.is_some() {
        return Err(input.error(format!("write this option as a call: `{name}(...)`")));
    }
    let mut value = None;
    if input.peek(token::Paren) {
        let values;
        parenthesized!(values in input);
        value = Some(values.parse::<TokenStream>()?).filter(|value| !value.is_empty());
    }
    match example {
        _ if !input.peek(Token![=]) && value.is_some() == example.is_some() => {
            Ok((kind, name, value))
        }
        Some(example) => Err(refuse(format!("`{name}` takes a value, as in `{name}({example})`"))),
        None => Err(refuse(format!("`{name}` takes no value"))),
    }
}

fn unknown_option(name: &str) -> String {
    let advice = match name {
        "submit" => "that is what a call does by default, so leave it out".to_owned(),
        "async" => "to await room, use `run` or `submit_async`".to_owned(),
        _ if name.contains("execute") => {
            "a call always gives a handle, which you can drop; with a full pool in mind, use `try_submit`, `submit_timeout` or `submit_async`".to_owned()
        }
        _ => format!("use one of {}", Vec::from_iter(OPTIONS.iter().map(|(name, ..)| format!("`{name}`"))).join(", ")),
    };
    format!("`#[offload]` has no option `{name}`; {advice}")
}
