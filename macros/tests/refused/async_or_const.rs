use crewpool_macros::offload;

#[offload("mail")]
async fn send() {}

#[offload("mail")]
const fn count() {}

fn main() {}
