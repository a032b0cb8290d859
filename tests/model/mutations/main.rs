//! Breaks the protocol in a copy of the source.
