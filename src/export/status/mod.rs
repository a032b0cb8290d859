//! The status page: one HTML file, and the JSON that it polls.

mod history;
mod report;

pub(super) use report::Status;

pub(super) const PAGE: &str = concat!(
    include_str!("page.html"),
    "<style>\n",
    include_str!("page.css"),
    "</style>\n<script type=\"module\">\n",
    include_str!("page.js"),
    "</script>\n",
);

/// The page loads nothing but its JSON, and the browser refuses to turn any string into markup.
pub(super) const PAGE_POLICY: &str = "default-src 'none'; connect-src 'self'; img-src data:; \
    style-src 'unsafe-inline'; script-src 'unsafe-inline'; require-trusted-types-for 'script'";
