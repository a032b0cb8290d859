use std::sync::Arc;

use crewpool_macros::offload;

struct Mailer;

impl Mailer {
    #[offload("mail")]
    fn shared(&self) {}

    #[offload("mail")]
    fn exclusive(&mut self) {}

    #[offload("mail")]
    fn through_arc(self: &Arc<Self>) {}
}

fn main() {}
