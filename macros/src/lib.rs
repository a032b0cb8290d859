//! The `#[offload]` attribute of crewpool.
