//! Refuses signatures that cannot become a task, and says what to write instead.

use syn::visit::{self, Visit};
use syn::{
    Error, FnArg, Generics, Ident, Lifetime, PatType, ReceiverKind, Signature, Type, TypeReference,
};

const ASYNC: &str = "an offloaded function runs on a thread, so it cannot be `async`; \
    remove `async`, and await the handle that the call returns";
const CONST: &str = "an offloaded function submits a task, so it cannot be `const`; remove `const`";
const BORROWED_SELF: &str = "the task may outlive this call, so it cannot borrow `self`; \
    take `self: Arc<Self>`";
const BORROWED_ARGUMENT: &str = "the task may outlive this call, so it cannot borrow an argument; \
    take an owned value, such as `String` for `&str`, `Vec<T>` for `&[T]` or `Arc<T>` for `&T`";

const NO_STATE: &str = "with `with_state`, the first argument after any `self` is the worker's state, \
    as in `connection: &mut Connection`";

/// Removes the argument that the worker passes, and returns it with the type that it borrows.
pub(crate) fn take_state(
    signature: &mut Signature,
    option: &Ident,
) -> syn::Result<(PatType, Type)> {
    let position = usize::from(signature.receiver().is_some());
    let Some(FnArg::Typed(argument)) = signature.inputs.get(position).cloned() else {
        return Err(Error::new(option.span(), NO_STATE));
    };
    let state = match &*argument.ty {
        Type::Reference(reference) if reference.mutability.is_some() => (*reference.elem).clone(),
        other => return Err(Error::new_spanned(other, NO_STATE)),
    };
    let inputs = std::mem::take(&mut signature.inputs).into_iter().enumerate();
    signature.inputs = inputs.filter(|(at, _)| *at != position).map(|(_, input)| input).collect();
    Ok((argument, state))
}

pub(crate) fn can_be_offloaded(signature: &Signature) -> syn::Result<()> {
    let mut errors = Vec::new();
    errors.extend(signature.asyncness.as_ref().map(|word| Error::new_spanned(word, ASYNC)));
    errors.extend(signature.constness.as_ref().map(|word| Error::new_spanned(word, CONST)));

    for input in &signature.inputs {
        let mut search = BorrowSearch { generics: &signature.generics, found: false };
        search.visit_fn_arg(input);
        match input {
            FnArg::Receiver(receiver)
                if search.found || matches!(receiver.kind, ReceiverKind::Reference(_, None, _)) =>
            {
                errors.push(Error::new_spanned(receiver, BORROWED_SELF));
            }
            FnArg::Typed(argument) if search.found => {
                errors.push(Error::new_spanned(&argument.ty, BORROWED_ARGUMENT));
            }
            _ => {}
        }
    }

    let combined = errors.into_iter().reduce(|mut all, next| {
        all.combine(next);
        all
    });
    combined.map_or(Ok(()), Err)
}

/// Looks for a lifetime that the caller chooses.
struct BorrowSearch<'a> {
    generics: &'a Generics,
    found: bool,
}

impl Visit<'_> for BorrowSearch<'_> {
    fn visit_type_reference(&mut self, reference: &TypeReference) {
        self.found |= reference.lifetime.is_none();
        visit::visit_type_reference(self, reference);
    }

    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        self.found |= lifetime.ident == "_"
            || self.generics.lifetimes().any(|declared| declared.lifetime.ident == lifetime.ident);
    }

    // `Fn(&str)` and `fn(&str)` borrow only while they are called.
    fn visit_parenthesized_generic_arguments(&mut self, _: &syn::ParenthesizedGenericArguments) {}

    fn visit_type_fn_ptr(&mut self, _: &syn::TypeFnPtr) {}
}
