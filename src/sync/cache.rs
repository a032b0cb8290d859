//! Asks for memory that another core has, before it is needed.

const LINE_BYTES: usize = 64;
const MOST_BYTES: usize = 1024;
/// An `Arc` keeps its counts just before its value, as the allocator does its header.
const HEADER_BYTES: usize = 16;

/// Prefetches a value on the heap, for writing.
#[inline(always)]
pub(crate) fn claim<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    let end = start.wrapping_add(size_of_val(value).min(MOST_BYTES));
    let mut line = start.wrapping_sub(HEADER_BYTES).map_addr(|at| at & !(LINE_BYTES - 1));
    while line < end {
        branches::prefetch_write_data::<_, 0>(line);
        line = line.wrapping_add(LINE_BYTES);
    }
}
