use crewpool_macros::offload;

#[offload("mail", priorty(High))]
fn misspelt() {}

#[offload("mail", execute_async)]
fn no_handle() {}

#[offload("mail", async)]
fn keyword() {}

#[offload("mail", submit_timeout)]
fn missing_value() {}

#[offload("mail", report_errors(true))]
fn surplus_value() {}

#[offload("mail", try_submit, run)]
fn two_forms() {}

#[offload("mail", with_state)]
fn no_state() {}

#[offload("mail", with_state)]
fn shared_state(_state: &String) {}

fn main() {}
