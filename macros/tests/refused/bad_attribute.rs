use crewpool_macros::offload;

#[offload]
fn no_pool() {}

#[offload(mail)]
fn unquoted_pool() {}

#[offload("mail", name = "send")]
fn assigned_option() {}

#[offload("mail")]
struct NotAFunction;

fn main() {}
