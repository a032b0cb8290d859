//! An observable thread-pool executor for services.
