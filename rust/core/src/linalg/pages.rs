//! Keeps page faults few. Faulting fresh memory in small pages would take longer than most of the
//! passes that use it, so large buffers lie on huge pages, as NumPy has them, and others are reused.

use std::alloc::{GlobalAlloc, Layout, System};

/// Has glibc keep freed buffers of up to 30 MB for the next fit, as it does in any program that has
/// once freed one of that size. See the dynamic threshold in mallopt(3). No page is touched.
pub fn reuse_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(30 << 20)));
}

/// The system's allocator, with advice to Linux about large blocks.
pub struct HugePages;

#[allow(unsafe_code)]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    const PAGE: usize = 4096;
    if size >= 4 << 20 && !block.is_null() {
        // Covering the block's whole mapping leaves it in one piece, which can then be resized.
        let before = block.addr() % PAGE;
        // SAFETY: these pages are mapped, and the advice changes none of their contents.
        unsafe {
            libc::madvise(block.wrapping_sub(before).cast(), size + before, libc::MADV_HUGEPAGE)
        };
    }
    block
}

// SAFETY: every request goes unchanged to the system's allocator.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
